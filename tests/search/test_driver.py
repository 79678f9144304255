"""The driver is asked first, and once: FAISS aborts on a faulty one, and torch loads slowly."""

import sys
from unittest.mock import Mock

import pytest

from tagdrift.errors import SettingsError
from tagdrift.neural import devices
from tagdrift.search import gpu


@pytest.fixture
def driver(monkeypatch, tmp_path):
    library = Mock()
    monkeypatch.setattr(devices, "ctypes", Mock(CDLL=lambda _: library))
    monkeypatch.setattr(devices, "_AMD_DRIVER", tmp_path / "none")
    monkeypatch.setattr("faiss.get_num_gpus", lambda: 1)
    monkeypatch.setitem(sys.modules, "torch", None)  # importing it fails
    devices._cuda_status.cache_clear()
    yield library
    devices._cuda_status.cache_clear()


def test_a_mismatched_driver_leaves_the_work_to_the_cpu(driver):
    driver.cuInit.return_value = 803
    assert not gpu.is_usable("auto")
    assert devices.resolve_device("auto") == "cpu"
    with pytest.raises(SettingsError, match="CUDA error 803"):
        devices.resolve_device("cuda")
    driver.cuInit.assert_called_once()


def test_a_sound_driver_lets_faiss_use_the_gpu(driver):
    driver.cuInit.return_value = 0
    assert gpu.is_usable("auto")
    assert not devices.driver_fault()
