"""Python programs whose call trees are known. Usage: call_tree.py SCENE SECONDS

It imports little, so that it starts quickly, and runs on an interpreter that lacks its libraries.
"""

import os
import sys
import time

SECONDS = float(sys.argv[2])


def spin(seconds=0.002):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum([0] * 100)


def repeat(step):
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        step()


def count(rounds):
    total = 0
    for number in range(rounds):
        total += number
    return total


def light():
    count(100)


def heavy():
    count(100)
    count(100)
    count(100)


def quick_calls():
    for _ in range(50):
        light()
        heavy()


def key(item):
    spin()
    return item


def through_c():
    sorted([1], key=key)


def numbers():
    spin()
    yield 1


def consume():
    for _ in numbers():
        pass


class Größe:
    def __init__(self):
        self.函数()

    def 函数(self):
        spin()


def descend(depth):
    return descend(depth - 1) if depth else spin()


def mixed():
    for _ in range(8):  # or `light` may get no sample
        quick_calls()
    through_c()
    consume()
    Größe()
    descend(29)


def tree():
    repeat(mixed)


def split():
    repeat(quick_calls)


def abyss():
    sys.setrecursionlimit(5000)
    repeat(lambda: descend(1500))


def read_noise():
    with open("/dev/urandom", "rb", 0) as noise:
        repeat(lambda: noise.read(1 << 20))


def hold_gil():
    repeat(spin)


def threads():
    import threading

    done = threading.Event()
    idle = [threading.Thread(target=done.wait) for _ in range(40)]
    busy = [threading.Thread(target=target) for target in (read_noise, hold_gil)]
    for thread in busy + idle:
        thread.start()
    for thread in busy:
        thread.join()
    done.set()


async def handle():
    spin(SECONDS)


async def serve():
    import asyncio

    await asyncio.sleep(0)
    await handle()


def coroutines():
    import asyncio

    asyncio.run(serve())


def child():
    spin(0.01)
    os._exit(0)


def forks():
    spin(SECONDS)
    for _ in range(10):
        os.waitpid(os.fork() or child(), 0)


def nap():
    time.sleep(SECONDS)


def generate(name, file):
    """Each function is freed before the next is compiled, which then takes its address."""
    for number in range(100):
        scope = {"spin": spin}
        made = name.format(number)
        source = f"def {made}():\n    spin({SECONDS / 100})\n{made}()"
        exec(compile(source, file.format(number), "exec"), scope)
        scope.clear()


def generated():
    generate("made_{:03}", "file_{:03}.py")


def generated_in_one_file():
    for name in ("m{:02}", "m" * 70 + "{:02}", "m" * 200 + "{:02}"):
        generate(name, "file.py")


class Spinner:
    def __matmul__(self, other):
        spin()

    __ixor__ = __matmul__


def rare_operators():
    """The runs that guide the compiler seldom use these, so their code is in the cold part."""
    spinner = Spinner()
    spinner @ 1
    spinner ^= 1


def rare_paths():
    repeat(rare_operators)


def spin_with(address, value):
    """Spins while a word of the interpreter's memory is wrong."""
    ctypes = sys.modules["ctypes"]
    word = ctypes.c_uint64.from_address(address)
    saved, word.value = word.value, value
    spin(SECONDS)
    word.value = saved


def own_link():
    """The address of the caller's frame, and of its link to the next, in 3.11."""
    import ctypes

    frame = ctypes.c_uint64.from_address(id(sys._getframe(1)) + 24).value
    return frame, frame + 48


def cycle():
    frame, link = own_link()
    spin_with(link, frame)
    spin(SECONDS)


def wild_pointer():
    spin_with(own_link()[1], 0xdead0000)
    spin(SECONDS)


def endless_name():
    own_link()
    spin_with(id(spin_with.__code__.co_qualname) + 16, 1 << 62)
    spin(SECONDS)


def on_request():
    for line in iter(sys.stdin.readline, ""):
        print("started", flush=True)
        globals()[line.strip()]()
        print("done", flush=True)


globals()[sys.argv[1]]()
