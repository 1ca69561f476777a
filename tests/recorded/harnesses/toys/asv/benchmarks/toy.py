import os


def time_slowed():
    sum(range(20_000 * int(os.environ["SLOWDOWN"])))


class Sized:
    params = ([64, 4096], ["list", "a tuple"])
    param_names = ("size", "kind")

    def setup(self, size, kind):
        if (size, kind) == (64, "a tuple"):
            raise NotImplementedError

    def time_sum(self, size, kind):
        sum(range(size))


def time_one_param(size):
    assert size < 100


time_one_param.params = [1, 100]


def time_broken():
    raise ValueError("no input")


def peakmem_list():
    return [0] * 100_000


def track_hits():
    return 42


track_hits.unit = "hits"
