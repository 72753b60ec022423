"""Right result, with -X perf: py::serve;py::parse;py::digest, and py::step below some of them."""


def step(seed):
    return seed * 31 % 1000003


def digest(seed):
    for i in range(1000):
        seed = step(seed + i)
    return seed


def parse(seed):
    return sum(map(digest, [seed]))


def serve():
    seed = 1
    for _ in range(4000):
        seed = parse(seed)


serve()
