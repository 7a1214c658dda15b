"""A pipeline's nodes as a JSON tree, and one flat array of each number type that it points into."""

from collections import Counter
from typing import Any

import numpy as np

from nnclass.data.stored import Node

type Pools = dict[str, np.ndarray]


def pool_arrays(node: Node) -> tuple[Node, Pools]:
    """Return the tree with a pointer in place of each array, and the pools by number type."""
    pools: dict[str, list[np.ndarray]] = {}
    used: Counter[str] = Counter()

    def walk(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            pool = value.dtype.name
            start = used[pool]
            pools.setdefault(pool, []).append(value.ravel())
            used[pool] += value.size
            return {"kind": "array", "in": pool, "start": start, "shape": list(value.shape)}
        if isinstance(value, dict):
            return {key: walk(item) for key, item in value.items()}
        return [walk(item) for item in value] if isinstance(value, list) else value

    return walk(node), {pool: np.concatenate(parts) for pool, parts in pools.items()}


def attach_arrays(tree: Node, pools: Pools) -> Node:
    """Undo `pool_arrays`. Raises ValueError unless the tree uses exactly these pools."""
    used: Counter[str] = Counter()

    def walk(value: Any) -> Any:
        if isinstance(value, list):
            return [walk(item) for item in value]
        if not isinstance(value, dict):
            return value
        if value.get("kind") != "array":
            return {key: walk(item) for key, item in value.items()}
        size = int(np.prod(value["shape"]))
        pool = value["in"]
        start = value["start"]
        used[pool] += size
        return pools[pool][start : start + size].reshape(value["shape"])

    node = walk(tree)
    if any(used[name] != len(pool) for name, pool in pools.items()):
        raise ValueError("the arrays are those of another model")
    return node
