import pytest

from chaos.run import run


@pytest.mark.timeout(400)
async def test_nothing_is_lost_or_doubled_when_each_fault_strikes_once(tmp_path):
    result = await run(seed=1, goals=48, each_fault=1, home=tmp_path)

    assert result.violations == []
    assert len(set(result.faults)) == 8
    assert result.seen["attempts lost"] >= 2, "the faults must have caught work in flight"
    assert result.seen["unknown outcomes resolved"]
