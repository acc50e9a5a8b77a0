"""Each peer's way to do each job. They read with Polars, which is faster than their own readers."""

from functools import cached_property, partial

ROUNDS, VOTES = 20, 4


class Numbered:
    """The edges as arrays of numbers from 0, which all the graph libraries need."""

    def __init__(self, given):
        import numpy as np
        import polars as pl

        self.np, self.given, self.undirected = np, given, given["undirected"]
        edges = pl.read_csv(given["edges"])
        ends = pl.concat([edges["source"], edges["target"], pl.Series([given["source"]])])
        if ends.dtype == pl.String:
            numbers = ends.cast(pl.Categorical).to_physical().to_numpy()
        else:
            ends = ends.to_numpy()
            present = np.zeros(ends.max() + 1, bool)
            present[ends] = True
            numbers = (np.cumsum(present, dtype=np.int32) - 1)[ends]
        self.sources, self.targets = numbers[: len(edges)], numbers[len(edges) : -1]
        self.source, self.size = int(numbers[-1]), int(numbers.max()) + 1
        self.weighted = "weight" in edges.columns
        self.weights = edges["weight"].to_numpy() if self.weighted else np.ones(len(edges), np.int8)
        nodes = given["nodes"] and pl.read_csv(given["nodes"])
        self.first_weight = 0
        if given["nodes"] and "weight" in nodes.columns:
            # A triangle has one root, so each vertex's weight can move onto the edges into it.
            weights, self.weighted = nodes["weight"].to_numpy(), True
            self.weights, self.first_weight = weights[self.targets], int(weights[0])

    def once(self):
        """Each edge, and an undirected one in only one direction."""
        kept = self.sources < self.targets if self.undirected else slice(None)
        return self.sources[kept], self.targets[kept], self.weights[kept]

    def triples(self):
        return list(zip(*(each.tolist() for each in self.once()), strict=True))

    def finite_sum(self, distances):
        distances = self.np.asarray(distances, float)
        return distances[distances < 1e300].sum()


class Scipy(Numbered):
    def matrix(self, values, transposed=False):
        from scipy import sparse

        self.csgraph = __import__("scipy.sparse.csgraph").sparse.csgraph
        ends = (self.targets, self.sources) if transposed else (self.sources, self.targets)
        return sparse.csr_array((values, ends), (self.size, self.size), float)

    def bfs(self):
        matrix = self.matrix(self.np.ones(len(self.sources)))
        return lambda: self.csgraph.breadth_first_order(matrix, self.source, True, False), len

    def shortest_paths(self):
        from scipy import sparse
        from scipy.sparse.csgraph import dijkstra

        # Built from coordinates, a matrix would add up the weights of repeated edges.
        order = self.np.argsort(self.sources)
        offsets = self.np.append(
            0, self.np.cumsum(self.np.bincount(self.sources, minlength=self.size))
        )
        parts = (
            self.weights[order].astype(float),
            self.targets[order].astype("int32"),
            offsets.astype("int32"),
        )
        matrix = sparse.csr_array(parts, (self.size, self.size))
        work = partial(dijkstra, matrix, indices=self.source, return_predecessors=True)
        return work, lambda found: self.finite_sum(found[0])

    def pagerank(self):
        np, degrees = self.np, self.np.bincount(self.sources, minlength=self.size)
        matrix = self.matrix(0.85 / degrees[self.sources], True)
        dangling = np.flatnonzero(degrees == 0)

        def iterate():
            ranks = np.full(self.size, 1 / self.size)
            for _ in range(ROUNDS):
                base = (0.15 + 0.85 * ranks[dangling].sum()) / self.size
                ranks = matrix @ ranks
                ranks += base
            return ranks

        return iterate, np.max

    def components(self, connection="weak"):
        matrix = self.matrix(self.np.ones(len(self.sources)))
        # On a symmetric matrix, the strong components are the same and need no transpose.
        connection = "strong" if self.undirected else connection
        return lambda: self.csgraph.connected_components(matrix, True, connection), lambda r: r[0]

    def strong(self):
        return self.components("strong")


class Networkit(Numbered):
    def graph(self, weighted=False):
        import networkit

        self.nk = networkit
        sources, targets, weights = self.once()
        graph = networkit.Graph(self.size, weighted, not self.undirected)
        ends = sources.astype("uint64"), targets.astype("uint64")
        graph.addEdges((weights.astype(float), ends) if weighted else ends)
        return graph

    def bfs(self):
        graph = self.graph()

        def reached(search):
            return (self.np.asarray(search.getDistances(True)) < 1e300).sum()

        return lambda: self.nk.distance.BFS(graph, self.source, False).run(), reached

    def shortest_paths(self):
        graph = self.graph(self.weighted)
        search = self.nk.distance.Dijkstra if self.weighted else self.nk.distance.BFS
        return (
            lambda: search(graph, self.source, False).run(),
            lambda found: self.finite_sum(found.getDistances(True)),
        )

    def pagerank(self):
        graph = self.graph()

        def iterate():
            ranking = self.nk.centrality.PageRank(
                graph, 0.85, 0, distributeSinks=self.nk.centrality.SinkHandling.DistributeSinks
            )
            ranking.maxIterations = ROUNDS
            return ranking.run()

        return iterate, lambda ranking: max(ranking.scores())

    def components(self):
        graph, parts = self.graph(), self.nk.components
        find = parts.ConnectedComponents if self.undirected else parts.WeaklyConnectedComponents
        return lambda: find(graph).run(), lambda found: found.numberOfComponents()

    def strong(self):
        graph, find = self.graph(), self.nk.components.StronglyConnectedComponents
        return lambda: find(graph).run(), lambda found: found.numberOfComponents()

    def communities(self):
        """Its votes are not synchronous, and it skips vertices whose neighbours did not change."""
        graph = self.graph()
        return lambda: self.nk.community.PLP(graph, 0, VOTES).run(), lambda _: None

    def diffuse(self):
        """Each vertex starts with its own label: given labels, it takes no limit on rounds."""
        return self.communities()

    def triangles(self):
        graph, find = self.graph(), self.nk.centrality.LocalClusteringCoefficient
        return lambda: find(graph, True).run(), lambda found: sum(found.scores())


class Igraph(Numbered):
    @cached_property
    def graph(self):
        import igraph

        sources, targets, self.lengths = self.once()
        return igraph.Graph(
            self.size, self.np.column_stack([sources, targets]), not self.undirected
        )

    def bfs(self):
        graph = self.graph
        return lambda: graph.bfs(self.source), lambda found: len(found[0])

    def shortest_paths(self):
        graph, weights = self.graph, self.lengths.tolist() if self.weighted else None
        work = partial(graph.distances, self.source, weights=weights)
        return work, lambda found: self.finite_sum(found[0])

    def components(self, mode="weak"):
        graph = self.graph

        def find():
            getattr(graph, "__invalidate_cache")()  # It would remember that the graph is connected.
            return graph.connected_components(mode)

        return find, len

    def strong(self):
        return self.components("strong")

    def triangles(self):
        graph = self.graph
        return lambda: graph.transitivity_local_undirected(mode="zero"), sum


class Rustworkx(Numbered):
    @cached_property
    def graph(self):
        import rustworkx

        self.rx = rustworkx
        graph = rustworkx.PyGraph() if self.undirected else rustworkx.PyDiGraph()
        graph.add_nodes_from(range(self.size))
        graph.add_edges_from(self.triples())
        return graph

    def max_path(self):
        graph = self.graph
        if not self.weighted:
            return lambda: self.rx.dag_longest_path(graph), lambda path: len(path) - 1

        def total(path):
            steps = map(graph.get_all_edge_data, path[:-1], path[1:])
            return self.first_weight + sum(map(max, steps))

        return lambda: self.rx.dag_weighted_longest_path(graph, lambda a, b, weight: weight), total

    def bfs(self):
        graph = self.graph
        work = partial(self.rx.bfs_layers, graph, [self.source])
        return work, lambda layers: sum(map(len, layers))

    def shortest_paths(self):
        graph = self.graph
        work = partial(self.rx.dijkstra_shortest_path_lengths, graph, self.source, float)
        return work, lambda found: sum(found.values())

    def components(self):
        graph = self.graph
        find = (
            self.rx.connected_components if self.undirected else self.rx.weakly_connected_components
        )
        return lambda: find(graph), len

    def strong(self):
        graph = self.graph
        return lambda: self.rx.strongly_connected_components(graph), len


class Networkx(Numbered):
    @cached_property
    def graph(self):
        import networkx

        self.nx = networkx
        graph = networkx.Graph() if self.undirected else networkx.MultiDiGraph()
        graph.add_weighted_edges_from(self.triples())
        return graph

    def max_path(self):
        graph = self.graph
        work = partial(self.nx.dag_longest_path_length, graph)
        return work, lambda total: total + self.first_weight

    def bfs(self):
        graph = self.graph
        return lambda: self.nx.single_source_shortest_path_length(graph, self.source), len

    def shortest_paths(self):
        graph = self.graph
        work = partial(self.nx.single_source_dijkstra_path_length, graph, self.source)
        return work, lambda found: sum(found.values())

    def components(self):
        graph = self.graph
        find = (
            self.nx.connected_components if self.undirected else self.nx.weakly_connected_components
        )
        return lambda: list(find(graph)), len

    def strong(self):
        graph = self.graph
        return lambda: list(self.nx.strongly_connected_components(graph)), len

    def triangles(self):
        graph = self.graph
        return lambda: self.nx.clustering(graph), lambda found: sum(found.values())


class Duckdb:
    _ROOTS = """
        SELECT DISTINCT source AS id, source AS root, 0 AS depth
        FROM edges ANTI JOIN edges AS above ON above.target = edges.source"""
    _IN_A_FOREST = f"""
        WITH RECURSIVE found AS ({_ROOTS} UNION ALL
        SELECT target, root, depth + 1 FROM found JOIN edges ON source = id) FROM found"""
    _WITH_CYCLES = f"""
        WITH RECURSIVE found USING KEY (id, root) AS ({_ROOTS} UNION ALL
        SELECT DISTINCT target, found.root, found.depth + 1
        FROM found JOIN edges ON source = found.id
        ANTI JOIN recurring.found AS seen ON seen.id = target AND seen.root = found.root)
        FROM found"""

    def __init__(self, given):
        import duckdb

        self.given, self.database = given, duckdb.connect()
        self.database.execute(
            "SET preserve_insertion_order = false; SET enable_progress_bar = false"
        )
        self.database.execute("CREATE TABLE edges AS FROM read_csv(?)", [given["edges"]])

    def roots(self):
        query = self._IN_A_FOREST if "forest" in self.given["edges"] else self._WITH_CYCLES

        def written(_):
            self.database.table("answer").write_csv(self.given["output"])
            return self.database.sql("SELECT sum(depth) FROM answer").fetchall()[0][0]

        return lambda: self.database.execute(f"CREATE OR REPLACE TABLE answer AS {query}"), written
