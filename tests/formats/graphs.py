"""Plain views of columns, to compare with literals."""


def vertices(columns):
    ids = {*columns.edges["source"], *columns.edges["target"]}
    if columns.nodes is not None:
        ids |= set(columns.nodes["id"])
    if columns.declared is not None:
        ids |= set(columns.declared)
    return ids


def edges(columns):
    names = [name for name in ("source", "target", "weight") if name in columns.edges.columns]
    return columns.edges.select(names).rows()


def node_values(columns, name="weight"):
    return dict(columns.nodes.select("id", name).rows())
