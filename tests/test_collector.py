import gc

import pytest

from airflow_lineage_mapping.collector import collector_paused


@pytest.mark.parametrize("enabled", [True, False])
def test_the_collector_is_left_as_it_was_found_even_after_an_error(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        with pytest.raises(KeyError), collector_paused():
            with collector_paused():
                pass
            assert not gc.isenabled()
            raise KeyError
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


def test_a_pause_that_another_thread_ends_meanwhile_leaves_the_collector_on(monkeypatch):
    def paused_until_now():
        gc.enable()
        return False

    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", paused_until_now)
        with collector_paused():
            pass
    is_enabled = gc.isenabled()
    gc.enable()
    assert is_enabled
