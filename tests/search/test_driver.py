"""Machines whose GPU is at fault, played by stand-ins for the driver, torch and FAISS.

The stand-ins follow `torch/cuda/__init__.py` and FAISS's `StandardGpuResources.cpp`.
"""

import ctypes
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import faiss
import numpy as np
import pytest
import torch
from support import clusters

from tagdrift.errors import SettingsError
from tagdrift.neural import devices, gpu_fit
from tagdrift.neural.devices import having_the_gpu, resolve_device
from tagdrift.neural.pretrained import loading
from tagdrift.pipeline import pins
from tagdrift.search import gpu
from tagdrift.search.options import SearchOptions
from tagdrift.service import doctor

KERNELS = {
    "12.6": ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"],
    "13.2": ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"],
}
QUERIES = np.tile(clusters.QUERIES, (3, 1))
GIB = 1 << 30


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Sound, until a test changes it. FAISS's work is done by its CPU code."""
    it = SimpleNamespace(status=0, driver=13_000, capability=(8, 9), free=8 * GIB, cached=0)
    it.resources, it.searches, it.is_crowded = [], 0, False

    def report_version(pointer):
        pointer.contents.value = it.driver

    def is_available():
        return bool(torch.version.cuda) and it.driver // 1000 >= float(torch.version.cuda) // 1

    def empty_cache():
        it.free, it.cached = it.free + it.cached, 0

    def new_resources():
        it.resources.append(Mock(is_half_made=False))
        return it.resources[-1]

    def allocate(resources):
        assert not resources.is_half_made, "FAISS would crash"
        if it.is_crowded:
            resources.is_half_made = True
            raise RuntimeError("StandardGpuResources: alloc fail (cudaMalloc error out of memory)")

    def knn_gpu(resources, queries, posts, k, **_):
        allocate(resources)
        it.searches += 1
        return faiss.knn(queries, posts, k)

    def flat_index(resources, dimension):
        allocate(resources)
        return faiss.IndexFlatL2(dimension)

    driver = Mock(cuInit=lambda _: it.status, cuDriverGetVersion=report_version)
    library = SimpleNamespace(CDLL=lambda _: driver, c_int=ctypes.c_int, pointer=ctypes.pointer)
    monkeypatch.setattr(gpu_fit, "ctypes", library)
    monkeypatch.setattr(gpu_fit, "_AMD_DRIVER", tmp_path / "none")
    monkeypatch.setattr(torch.version, "cuda", "13.2")
    for name, stand_in in {
        "is_available": is_available,
        "get_arch_list": lambda: KERNELS[torch.version.cuda],
        "get_device_capability": lambda: it.capability,
        "get_device_name": lambda: "Card",
        "mem_get_info": lambda: (it.free, 16 * GIB),
        "empty_cache": empty_cache,
    }.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    for name, stand_in in {
        "get_num_gpus": lambda: 1,
        "StandardGpuResources": new_resources,
        "knn_gpu": knn_gpu,
        "GpuIndexFlatL2": flat_index,
    }.items():
        monkeypatch.setattr(faiss, name, stand_in, raising=False)
    forget_the_machine()
    yield it
    forget_the_machine()


def forget_the_machine():
    for cached in gpu_fit._cuda_status, gpu_fit.gpu_fault, devices._torch_has_gpu, gpu._resources:
        cached.cache_clear()


@pytest.mark.parametrize("status", [100, 803])
def test_torch_is_not_loaded_without_a_sound_driver(machine, monkeypatch, status):
    machine.status = status
    monkeypatch.setitem(sys.modules, "torch", None)  # importing it fails
    assert resolve_device("auto") == "cpu"
    assert bool(gpu_fit.gpu_fault()) == (status == 803)


@pytest.mark.parametrize(
    ("build", "changes", "message"),
    [
        ("13.2", {"status": 803}, "CUDA error 803"),
        ("13.2", {"driver": 12_040}, "runs only CUDA 12.*580 or later.*--torch-backend cu126"),
        ("13.2", {"driver": 11_080}, r"580 or later\.( Or set.*)?$"),
        ("13.2", {"capability": (7, 0)}, r"no kernels for Card.* 7\.0.*--torch-backend cu126"),
        ("12.6", {"capability": (12, 0)}, "no kernels for Card.*--torch-backend auto"),
        (None, {}, "built without CUDA"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_left_alone_and_explained(
    machine, workspace, build, changes, message
):
    torch.version.cuda = build
    vars(machine).update(changes)
    assert resolve_device("auto") == "cpu"
    with having_the_gpu():
        assert not gpu.is_usable("auto")
    with pytest.raises(SettingsError, match=f"(?s){message}"):
        resolve_device("cuda")
    with pytest.raises(SettingsError, match=f"(?s){message}"):
        doctor.gpu(workspace.with_settings({"device": "auto"}))
    assert "none in use" in doctor.gpu(workspace.with_settings({"device": "cpu"}))


@pytest.mark.parametrize(
    ("build", "capability", "faiss_too"),
    [
        ("13.2", (7, 5), True),
        ("13.2", (8, 9), True),
        ("13.2", (13, 0), True),
        ("12.6", (7, 0), True),
        ("12.6", (6, 1), False),
    ],
)
def test_faiss_takes_a_gpu_that_fits_only_in_its_turn(machine, build, capability, faiss_too):
    torch.version.cuda, machine.capability = build, capability
    assert resolve_device("auto") == "cuda"
    assert not gpu.is_usable("auto")
    with having_the_gpu():
        assert gpu.is_usable("auto") == faiss_too
        machine.cached = GIB
    assert not machine.cached
    assert gpu.is_usable("cuda") == faiss_too


def test_a_new_model_is_tried_without_the_gpu(machine, workspace, monkeypatch):
    monkeypatch.setattr(pins, "load_encoder", load := Mock())
    pins.pin_encoder(workspace.with_settings({"device": "auto", "encoder.max_tokens": 9}))
    assert load.call_args.args[1] == "cpu"


def test_faiss_gets_the_memory_that_torch_kept_and_bounds_its_own(machine, tmp_path):
    machine.free, machine.cached = GIB // 4, 7 * GIB
    search, _ = clusters.saved_and_loaded(tmp_path, SearchOptions(), device="cuda")
    assert clusters.agreement(search.nearest(QUERIES, clusters.K).posts[:100]) == 1
    assert machine.searches
    (resources,) = machine.resources
    resources.setTempMemory.assert_called_once_with(GIB // 4)


@pytest.mark.parametrize("lack", [{"free": GIB // 4}, {"is_crowded": True}])
def test_a_full_gpu_leaves_the_work_to_the_cpu_until_there_is_room(machine, tmp_path, lack):
    vars(machine).update(lack)
    options = SearchOptions(exact_up_to=2600)
    search, shards = clusters.saved_and_loaded(tmp_path, options, device="cuda")
    assert isinstance(shards[0], faiss.IndexIVFPQFastScan)
    assert clusters.agreement(search.nearest(QUERIES, clusters.K).posts[:100]) > 0.97
    assert not machine.searches
    machine.free, machine.is_crowded = 8 * GIB, False
    search.nearest(QUERIES, clusters.K)
    assert machine.searches


def test_doctor_computes_and_searches_on_the_gpu(machine, workspace, monkeypatch):
    workspace = workspace.with_settings({"device": "auto"})
    monkeypatch.setattr(torch.Tensor, "to", lambda tensor, _: tensor)
    assert doctor.gpu(workspace) == "torch works on Card; so does FAISS"
    assert machine.searches
    machine.is_crowded = True
    with pytest.raises(SettingsError, match="too little free memory"):
        doctor.gpu(workspace)
    monkeypatch.setattr(torch.Tensor, "to", Mock(side_effect=torch.AcceleratorError("ECC")))
    with pytest.raises(SettingsError, match=r"The GPU failed.*ECC"):
        doctor.gpu(workspace)


def test_doctor_compares_the_gpus_vectors_with_the_cpus(workspace, monkeypatch):
    workspace = workspace.with_settings({"device": "auto"})
    encoders = {
        setting: Mock(device=device, dimension=2, encode=lambda _: np.eye(2), dtype=torch.float16)
        for setting, device in {"auto": "cuda", "cpu": "cpu"}.items()
    }
    monkeypatch.setattr(doctor, "load_encoder", lambda _, device: encoders[device])
    assert doctor.model(workspace).endswith("on the GPU in float16")
    encoders["auto"].encode = lambda _: np.eye(2)[::-1]
    with pytest.raises(SettingsError, match="other vectors on the GPU"):
        doctor.model(workspace)


@pytest.mark.parametrize(
    "error",
    [
        torch.AcceleratorError("CUDA error: no kernel image is available for execution"),
        RuntimeError("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate`"),
        torch.OutOfMemoryError("CUDA out of memory"),
    ],
)
def test_a_failed_first_kernel_is_not_the_models_fault(error):
    with (
        pytest.raises(SettingsError, match="The GPU failed"),
        loading("MiniLM", "an encoder", "Choose another."),
    ):
        raise error
