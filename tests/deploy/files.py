"""The files in deploy/, parsed."""

import re
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
WORKERS = ["worker-io", "worker-cpu"]

_RESOURCES = yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_text())["resources"]
MANIFESTS = {
    (each["kind"], each["metadata"]["name"]): each
    for file in _RESOURCES
    for each in yaml.safe_load_all((DEPLOY / "kubernetes" / file).read_text())
}


def pod(name):
    return MANIFESTS["Deployment", name]["spec"]["template"]


def container(name):
    (only,) = pod(name)["spec"]["containers"]
    return only


def flag(service, name):
    command = SERVICES[service]["command"]
    return command[command.index(name) + 1]


def trigger(worker):
    (only,) = MANIFESTS["ScaledObject", worker]["spec"]["triggers"]
    return only["metadata"]


def scaled_on(worker):
    """The gauge and the stages in a worker's query."""
    gauge, stages = re.search(r'(\w+)\{.*stage=~"(.+?)"', trigger(worker)["query"]).groups()
    return gauge, stages.split("|")
