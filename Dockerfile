FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE requirements/dev.txt ./
COPY src src
# The versions that the tests ran on. pip compiles the bytecode, which a read-only pod could not keep.
RUN python -m venv /opt/portfire && /opt/portfire/bin/pip install --no-cache-dir --constraint dev.txt .

FROM python:3.11-slim
COPY --from=build /opt/portfire /opt/portfire
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/portfire portfire
# The home is a folder inside the volume, since it must belong to whoever runs the server.
ENV PATH=/opt/portfire/bin:$PATH PORTFIRE_HOME=/var/lib/portfire/home
USER 10001:10001
EXPOSE 8080
ENTRYPOINT ["portfire"]
CMD ["serve", "--operator", "--listen=0.0.0.0:8080"]
