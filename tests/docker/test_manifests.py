"""The deployment files as their own tools read them. No engine or cluster is needed."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from mckgc.cli.main import build_parser
from mckgc.service.settings import ServeSettings

ROOT = Path(__file__).parents[2]
GPU = ("docker-compose.yml", "docker-compose.gpu.yml")


def output_of(program, *arguments, **variables):
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not installed")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MCKGC_")}
    command = [program, *arguments]
    return subprocess.check_output(command, cwd=ROOT, env=environment | variables, text=True)


def compose(files=("docker-compose.yml",), **variables):
    flags = [f"--file={file}" for file in files] + ["--env-file", os.devnull, "--profile", "*"]
    return json.loads(output_of("docker-compose", *flags, "config", "--format", "json", **variables))["services"]


def kubernetes(overlay):
    documents = yaml.safe_load_all(output_of("kubectl", "kustomize", f"docker/kubernetes/{overlay}"))
    return {(document["kind"], document["metadata"]["name"]): document for document in documents}


def assert_understood(arguments, variables):
    build_parser(arguments[0]).parse_args(arguments)
    assert set(variables) - {"MCKGC_CACHE_DIR"} <= {f"MCKGC_{name.upper()}" for name in ServeSettings.model_fields}


@pytest.mark.parametrize("files", [GPU[:1], GPU])
def test_compose_gives_only_flags_and_variables_that_exist(files):
    services = compose(files)
    for name in ("train", "api", "replica"):
        assert_understood(services[name]["command"], services[name].get("environment", {}))


def test_compose_publishes_on_loopback_only_and_redis_not_at_all():
    services = compose()
    published = {name: [port["host_ip"] for port in it["ports"]] for name, it in services.items() if "ports" in it}
    assert published == {"api": ["127.0.0.1"], "nginx": ["127.0.0.1"]}
    assert {name for name, it in services.items() if "redis" in it["networks"]} == {"api", "replica", "redis"}
    assert "--maxmemory" in services["redis"]["command"]


def test_one_variable_swaps_the_demo_graph_for_the_users(tmp_path):
    def graph_of(services):
        [mount] = [mount for mount in services["train"]["volumes"] if mount["target"] == "/graph"]
        assert mount["read_only"]
        return Path(mount["source"])

    assert (graph_of(compose()) / "triples.tsv").is_file()
    assert graph_of(compose(MCKGC_GRAPH=str(tmp_path))) == tmp_path


def test_servers_wait_for_training_and_follow_its_bundle():
    services = compose()
    assert "--if-changed" in services["train"]["command"]
    for name in ("api", "replica"):
        assert services[name]["depends_on"]["train"]["condition"] == "service_completed_successfully"
        assert "--watch" in services[name]["command"]


@pytest.mark.parametrize("variable", ["MCKGC_API_KEYS", "MCKGC_API_KEY"])
def test_keys_reach_every_server(variable):
    services = compose(**{variable: "secret"})
    assert {services[name]["environment"]["MCKGC_API_KEYS"] for name in ("api", "replica")} == {"secret"}


def test_the_override_gives_the_gpu_to_training_and_serving():
    services = compose(GPU)
    assert services["train"]["build"]["args"] == {"HARDWARE": "gpu"}
    for name in ("train", "api", "replica"):
        assert services[name]["image"] == "mckgc:gpu"
        assert services[name]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


@pytest.mark.parametrize(
    ("overlay", "image", "on_gpu"),
    [("base", "mckgc:cpu", None), ("gpu", "mckgc:gpu", "Job"), ("gpu-serving", "mckgc:gpu", "Deployment")],
)
def test_kubernetes_runs_real_commands_on_the_overlays_hardware(overlay, image, on_gpu):
    objects = kubernetes(overlay)
    for key in (("Deployment", "mckgc"), ("Job", "mckgc-train")):
        pod = objects[key]["spec"]["template"]["spec"]
        [container] = pod["containers"]
        assert_understood(container["args"], [variable["name"] for variable in container.get("env", [])])
        assert container["image"] == image
        assert container["resources"]["limits"].get("nvidia.com/gpu") == (1 if key[0] == on_gpu else None)
        assert ("--device=cuda" in container["args"]) == (key[0] == on_gpu)
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["enableServiceLinks"] is False
    assert "nvidia" not in json.dumps(objects["Deployment", "mckgc-redis"])


@pytest.mark.parametrize("overlay", ["gpu", "gpu-serving"])
def test_one_gpu_is_enough_for_training_serving_and_a_rolling_update_at_once(overlay):
    objects = kubernetes(overlay)
    job, deployment = objects["Job", "mckgc-train"]["spec"], objects["Deployment", "mckgc"]["spec"]

    def gpus(spec):
        return spec["template"]["spec"]["containers"][0]["resources"]["limits"].get("nvidia.com/gpu", 0)

    most_replicas = deployment["replicas"] + deployment["strategy"]["rollingUpdate"]["maxSurge"]
    assert gpus(job) + most_replicas * gpus(deployment) == 1


def test_a_disrupted_job_is_started_again_with_what_it_needs_to_resume():
    job = kubernetes("base")["Job", "mckgc-train"]["spec"]
    [container] = job["template"]["spec"]["containers"]
    assert "--if-changed" in container["args"]
    assert {"name": "MCKGC_CACHE_DIR", "value": "/bundles/.cache"} in container["env"]
    assert job["podFailurePolicy"]["rules"] == [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]
    assert job["podReplacementPolicy"] == "Failed"


def test_a_loading_pod_gets_no_traffic_and_a_busy_one_is_not_killed():
    [container] = kubernetes("base")["Deployment", "mckgc"]["spec"]["template"]["spec"]["containers"]
    paths = {kind: container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "readiness", "liveness")}
    assert paths == {"startup": "/ready", "readiness": "/ready", "liveness": "/health"}


def test_everything_asks_for_the_one_python():
    wanted = (ROOT / ".python-version").read_text().strip()
    images = re.findall(r"python:([\d.]+)", "".join((ROOT / it).read_text() for it in ("docker/Dockerfile", GPU[0])))
    assert set(images) == {wanted}
    assert f'requires-python = ">={wanted},' in (ROOT / "pyproject.toml").read_text()


def test_the_sharded_job_starts_one_torchrun_in_each_pod_and_only_they_reach_each_other():
    from torch.distributed.run import get_args_parser

    objects = kubernetes("sharded")
    job, service = (objects[kind, "mckgc-train"]["spec"] for kind in ("Job", "Service"))
    [container] = (pod := job["template"]["spec"])["containers"]
    program, *words = [word.replace("$(JOB_COMPLETION_INDEX)", "3") for word in container["command"]]
    launch = get_args_parser().parse_args([*words, *container["args"]])
    assert (program, launch.training_script, launch.module, launch.node_rank) == ("torchrun", "mckgc.cli", True, 3)
    assert int(launch.nnodes) == job["completions"] == job["parallelism"]
    assert launch.master_addr == f"mckgc-train-0.{pod['subdomain']}"
    assert build_parser("train").parse_args(launch.training_script_args).if_changed
    policy, peers = objects["NetworkPolicy", "mckgc-train"]["spec"], {"matchLabels": service["selector"]}
    assert (policy["podSelector"], policy["ingress"]) == (peers, [{"from": [{"podSelector": peers}]}])
