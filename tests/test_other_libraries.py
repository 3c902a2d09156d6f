"""What the product assumes of JAX, POT, Ray and the machine."""

import ipaddress
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import ray
from training import SMALL, SMALL_SAC

import repertoire
from repertoire.launch.cluster import connected
from repertoire.launch.cores import cores
from repertoire.launch.worker import worker_environment
from repertoire.learners.behaviour import on_host
from repertoire.similarity.wasserstein import solver
from repertoire.tasks.probes import Cue


def python(script, environment):
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def test_a_worker_computes_inline_and_repairs_a_half_written_cache_entry():
    script = """
import os, pathlib
import jax, numpy
from repertoire.launch.worker import configure_jax

configure_jax()
print(jax.config.read("jax_cpu_enable_async_dispatch"))
jax.monitoring.register_event_listener(lambda name, **_: name.endswith("hits") and print("hit"))

def compute():
    jax.clear_caches()
    print(jax.jit(lambda x: 2 * x)(numpy.int32(3)))

compute()
(entry,) = pathlib.Path("cache").iterdir()
os.truncate(entry, entry.stat().st_size // 2)
compute()
compute()
"""
    environment = worker_environment() | {"JAX_COMPILATION_CACHE_DIR": "cache"}
    assert python(script, environment) == ["False", "6", "6", "hit", "6"]


@pytest.mark.parametrize(
    ("given", "used"), [("cuda", "cuda,cpu"), ("cpu,cuda", "cpu,cuda"), ("", "")]
)
def test_workers_keep_the_cpu_beside_a_chosen_platform(monkeypatch, given, used):
    monkeypatch.setenv("JAX_PLATFORMS", given)
    assert worker_environment()["JAX_PLATFORMS"] == used


@pytest.mark.parametrize(
    ("method", "base"), [("amsc@embedding=context-learned@samples=32", SMALL), ("amsc", SMALL_SAC)]
)
def test_an_agent_learns_in_single_precision_and_leaves_jax_in_double(method, base):
    env = Cue(continuous=base is SMALL_SAC, flipped=False)
    settings = {"learner": base["learner"], "observation_scale": 1}
    with jax.enable_x64():
        before = dict(jax.config.values)
        agent = repertoire.Agent(env.observation_space, env.action_space, method, settings=settings)
        for name in ("first", "second"):
            agent.begin_task(name, 128)
            observation, _ = env.reset(seed=0)
            for _ in range(128):
                observation, reward, terminated, truncated, _ = env.step(agent.act(observation))
                agent.observe(reward, observation, terminated, truncated)
                if terminated or truncated:
                    observation, _ = env.reset()
            agent.end_task()
        assert jax.config.values == before
    scores = agent.library.stored("second").scores.values()
    assert {layer.dtype for layer in scores} == {np.dtype("float32")}


def test_acting_in_the_users_process_does_not_ask_for_a_cpu_that_was_left_out(monkeypatch):
    asked, devices = [], jax.local_devices()
    monkeypatch.setattr(jax, "local_devices", lambda backend: asked.append(backend) or devices)
    for platforms in (None, "cuda,cpu", "cuda"):
        monkeypatch.setattr(type(jax.config), "values", {"jax_platforms": platforms})
        on_host(np.ones(1))
    assert asked == ["cpu", "cpu", None]


def test_check_turns_preallocation_off_only_while_it_runs(monkeypatch):
    name, seen = "XLA_PYTHON_CLIENT_PREALLOCATE", []
    monkeypatch.delenv(name)
    monkeypatch.setattr("repertoire.api.check_contract", lambda *_: [seen.append(os.getenv(name))])
    repertoire.check(method="scratch")
    assert (set(seen), os.getenv(name)) == ({"false"}, None)


def test_only_workers_disable_the_backends_of_pot(monkeypatch):
    monkeypatch.delenv("POT_BACKEND_DISABLE_PYTORCH")
    solver.cache_clear()
    solver()
    assert "POT_BACKEND_DISABLE_PYTORCH" not in os.environ
    assert worker_environment()["POT_BACKEND_DISABLE_PYTORCH"] == "1"


V1 = {"cpu,cpuacct/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("group", "files", "slurm", "expected"),
    [
        ("", {}, {}, 64),
        ("0::/", {"cpu.max": "max 100000\n"}, {}, 64),
        ("0::/", {"cpu.max": "250000 100000\n"}, {}, 3),
        ("0::/", {"cpu.max": "10000 100000\n"}, {}, 1),
        ("0::/a/b", {"a/cpu.max": "400000 100000\n", "a/b/cpu.max": "800000 100000\n"}, {}, 4),
        ("3:cpu,cpuacct:/docker/a", V1 | {"cpu,cpuacct/cpu.cfs_quota_us": "200000\n"}, {}, 2),
        ("3:cpu,cpuacct:/", V1 | {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n"}, {}, 64),
        ("", {}, {"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "8"}, 4),
        ("", {}, {"SLURM_CPUS_ON_NODE": "8"}, 8),
    ],
)
def test_cores_are_the_least_that_anything_allows(monkeypatch, group, files, slurm, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "environ", slurm)
    content = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": group, **content}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert cores(Path.cwd()) == expected


def test_a_local_cluster_is_on_loopback_though_ray_was_imported_earlier(monkeypatch):
    # No cluster starts, and no network is looked for: `init` only asks where it would listen.
    asked = []
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr(
        "ray._private.services.node_ip_address_from_perspective", lambda *_: "192.0.2.1"
    )
    monkeypatch.setattr(ray, "init", lambda *_, **__: asked.append(ray.util.get_node_ip_address()))
    with connected("local", 1):
        assert ipaddress.ip_address(asked[0]).is_loopback
    assert ray.util.get_node_ip_address() == "192.0.2.1"
