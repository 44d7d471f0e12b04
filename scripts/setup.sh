# Sourced by the other scripts, from the root of the checkout. `set_up dev` or `set_up example` installs
# whatever is missing and leaves .venv/bin and a Java that Spark supports on PATH.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/portfire-dev
# Start-up time is measured, and without cached bytecode it would be the compiler's.
unset PYTHONDONTWRITEBYTECODE

set_up() {
    case $1 in
        dev)
            install_python dev --requirements requirements/dev.txt --editable .
            find_java javac
            ;;
        example)
            install_python example --constraints requirements/dev.txt --editable '.[spark]'
            find_java java
            ;;
    esac
    export VIRTUAL_ENV="$PWD/.venv" PATH="$PWD/.venv/bin:$PATH"
}

# install_python NAME UV_ARGUMENTS...: does nothing if NAME was installed from the same inputs before.
install_python() {
    stamp=.venv/.installed-$1
    shift
    inputs=$({ echo "$PWD $*" && cat pyproject.toml requirements/*.txt; } | cksum)
    if [ ! -x .venv/bin/python ]; then
        scripts/uv venv --quiet --clear --python '>=3.11' .venv
    fi
    if [ "$(cat "$stamp" 2>/dev/null)" != "$inputs" ]; then
        echo "Installing Python packages into .venv" >&2
        scripts/uv pip install --quiet --python .venv --compile-bytecode "$@"
        .venv/bin/python -m compileall -q src >&2
        echo "$inputs" >"$stamp"
    fi
}

# find_java TOOL: exports the JAVA_HOME of a Java 17 or 21 that has TOOL, fetching one if need be.
find_java() {
    for java in ${JAVA_HOME:+"$JAVA_HOME/bin/java"} java; do
        if use_java "$java" "$1"; then
            return
        fi
    done
    jdk=$cache/openjdk-17
    if [ ! -e "$jdk/.complete" ]; then
        echo "No Java 17 or 21 with $1 found; installing OpenJDK 17 into $jdk" >&2
        scripts/uv run --quiet scripts/conda_forge.py "$jdk" openjdk=17
    fi
    if ! use_java "$jdk/bin/java" "$1"; then
        echo "The Java in $jdk does not run. Set JAVA_HOME to a Java 17 or 21." >&2
        exit 1
    fi
}

# Asks Java itself where it lives, which sees through symbolic links and the stubs of macOS.
use_java() {
    settings=$("$1" -XshowSettings:properties -version 2>&1) || return 1
    printf '%s\n' "$settings" | grep -Eq '^ *java\.specification\.version = (17|21)$' || return 1
    java_home=$(printf '%s\n' "$settings" | sed -n 's/^ *java\.home = //p')
    [ -x "$java_home/bin/$2" ] || return 1
    export JAVA_HOME="$java_home" PATH="$java_home/bin:$PATH"
}
