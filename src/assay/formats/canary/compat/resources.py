"""Canary's hooks that describe the pool."""

from collections.abc import Mapping
from typing import Any

from assay import AssayError
from assay.formats.canary.compat.configuration import Config


class Node(dict[str, Any]):
    """Canary's documents give plugins the pool as data, and its code gives them objects. These are both."""

    @property
    def id(self) -> str:
        return str(self["id"])

    @property
    def resources(self) -> dict[str, Any]:
        resources: dict[str, Any] = self.setdefault("resources", {})
        return resources

    def has_resource(self, kind: str) -> bool:
        return kind in self.resources

    def get_resource(self, kind: str, default: Any = None) -> Any:
        return self.resources.get(kind, default)

    def set_resource(self, kind: str, instances: list[dict[str, Any]]) -> None:
        self.resources[kind] = instances

    def set_resource_count(self, kind: str, count: int) -> None:
        self.set_resource(kind, [{"id": str(number), "slots": 1} for number in range(count)])


class Pool(dict[str, Any]):
    def __init__(self, nodes: list[Mapping[str, Any]]) -> None:
        super().__init__(nodes=[Node(node) for node in nodes], additional_properties={})
        # Older plugins know of only one node.
        self["resources"] = self.first_node().resources

    @property
    def nodes(self) -> list[Node]:
        return [node if isinstance(node, Node) else Node(node) for node in self["nodes"]]

    def first_node(self) -> Node:
        return self.nodes[0]

    def set_resource_count(self, kind: str, count: int, *, node_id: str | None = None) -> None:
        for node in self.nodes:
            if node_id in (None, node.id):
                node.set_resource_count(kind, count)


def modify_pool(config: Config, nodes: dict[str, dict[str, dict[str, int]]], options: Mapping[str, Any]) -> None:
    hook = config.pluginmanager.hook
    pool = Pool([{"id": name, "resources": _listed(resources)} for name, resources in nodes.items()])
    if "pool_file" not in options and (filled := hook.canary_resource_pool_fill(config=config, pool=pool)):
        if not filled.get("nodes"):
            remedy = 'return {"nodes": [{"id": "n0", "resources": {"cpus": [{"id": "0", "slots": 1}]}}]}'
            raise AssayError("canary_resource_pool_fill gave a pool without nodes", help=remedy)
        pool = Pool(filled["nodes"])
    if not pool.first_node().get_resource("gpus") and (gpus := _gpus(config, options.get("gpu_backend", "auto"))):
        pool.first_node().set_resource("gpus", gpus)
    hook.canary_resource_pool_update(config=config, pool=pool)
    nodes.clear()
    for node in pool.nodes:
        nodes[node.id] = {
            kind: {str(instance["id"]): int(instance.get("slots", 1)) for instance in instances}
            for kind, instances in node.resources.items()
        }


def _listed(resources: Mapping[str, Mapping[str, int]]) -> dict[str, list[dict[str, Any]]]:
    return {kind: [{"id": name, "slots": slots} for name, slots in ids.items()] for kind, ids in resources.items()}


def _gpus(config: Config, wanted: str) -> Any:
    """Those of the first plugin that detects the kind which `--gpu-backend` asks for."""
    plugins = config.pluginmanager
    for detector in plugins.hook.canary_gpu_backend_detect.get_hookimpls() if wanted != "none" else ():
        others = plugins.get_plugins() - {detector.plugin}
        kinds = plugins.subset_hook_caller("canary_gpu_backend_detect", others)(config=config)
        if kinds and wanted in ("auto", str(kinds[0]).lower()):
            return next(iter(plugins.subset_hook_caller("canary_gpu_list_gpus", others)(config=config)), None)
    return None
