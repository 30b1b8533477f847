"""One side of the map benchmark, in a process of its own."""

from tools.benchmarks import maps, peers

if __name__ == "__main__":
    peers.serve(maps.seconds)
