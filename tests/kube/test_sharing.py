import asyncio

from portfire.kube.sharing import Pool


class Thing:
    closed = False

    async def close(self):
        self.closed = True


def test_a_value_is_shared_kept_a_while_and_then_closed():
    async def scenario():
        pool = Pool(linger=0.05)
        with pool.hold("a", Thing) as first, pool.hold("b", Thing) as other:
            with pool.hold("a", Thing) as second:
                assert second is first is not other
            await asyncio.sleep(0.1)
            assert not first.closed
        with pool.hold("a", Thing) as soon_after:
            await asyncio.sleep(0.1)
            assert soon_after is first and not first.closed and other.closed
        await asyncio.sleep(0.1)
        with pool.hold("a", Thing) as long_after:
            assert first.closed and long_after is not first
        await pool.close()
        assert long_after.closed

    asyncio.run(scenario())
