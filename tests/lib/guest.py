"""Runs shell scripts on other kernels, under QEMU, with no disk and no network.

A test in tests/kernels takes the fixture `guest`, and runs in the guests that its marker names, or
else in EVERY_KERNEL:

    @pytest.mark.guests("x86-5.10", "arm-6.12")
    def test_something(guest):
        result = guest.run("perfreel record -o perf.data -g -- spin 20", "spin")
        assert "samples" in result.stderr
        assert "hot_original" in guest.perf_lines(fields="sym")

    PERFREEL_BUILD=build pytest-3 tests/kernels/test_something.py --guest x86-5.10

To try one script, with the workloads that it needs:

    python3 tests/lib/guest.py arm-6.12 'perfreel record -o x spin 20; perfreel info -i x' spin

Either way the kernel is fetched and perfreel is rebuilt first, in $PERFREEL_BUILD for x86 and in
its subdirectory aarch64 for Arm. `tools/install-packages kernels` installs QEMU.

A script runs as root under busybox's `sh -e`, in an empty directory and a mount namespace of its
own. It can use tests/kernels/root/etc/functions, `su alice -c`, `su bob -c`, and `modprobe` for the
modules that tools/install-kernel lists. Afterwards its processes are killed, all CPUs come online,
and perf's sysctls return to Debian's defaults. The store and loaded modules carry over.
"""

import dataclasses
import functools
import io
import os
import re
import select
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import recording
from support import BUILD, ROOT, run, workload

# The tests' own HOME would hide the compiler's cache.
USER_ENVIRONMENT = dict(os.environ)
KERNEL_FLAGS = "quiet loglevel=3 panic=-1 mitigations=off cryptomgr.notests"


@dataclasses.dataclass
class Machine:
    suite: str
    flavour: str
    cpu: str
    has_two_pmus: bool = False
    counts_instructions: bool = False


ARMV8, ARMV9 = "cortex-a72", "max,pauth-impdef=on"  # the latter has SVE and pointer authentication
MACHINES = {
    "x86-5.10": Machine("bullseye", "amd64", "max"),
    "x86-6.1": Machine("bookworm", "amd64", "max"),
    "x86-current": Machine("trixie-backports", "amd64", "max"),
    "arm-5.10": Machine("bullseye", "arm64", ARMV8),
    "arm-6.12": Machine("trixie", "arm64-16k", ARMV9),
    "arm-icount-6.1": Machine("bookworm", "arm64", ARMV8, counts_instructions=True),
    # CPU 0 has the PMU armv8_cortex_a53, and CPU 1 armv8_cortex_a72.
    "big-little-5.10": Machine("bullseye", "arm64", ARMV8, has_two_pmus=True),
    "big-little-6.1": Machine("bookworm", "arm64", ARMV8, has_two_pmus=True),
    "big-little-6.12": Machine("trixie", "arm64-16k", ARMV9, has_two_pmus=True),
}
EVERY_KERNEL = ("x86-5.10", "x86-6.1", "x86-current", "arm-5.10", "arm-6.12", "big-little-6.1")

# PCI goes because its interrupt map would need a fourth cell too.
TWO_PMUS = """/ {
    /delete-node/ pmu;
    /delete-node/ pcie@10000000;
    intc@8000000 {
        #interrupt-cells = <4>;
        ppi-partitions {
            little: interrupt-partition-0 { affinity = <&{/cpus/cpu@0}>; };
            big: interrupt-partition-1 { affinity = <&{/cpus/cpu@1}>; };
        };
    };
    pmu-a53 { compatible = "arm,cortex-a53-pmu"; interrupts = <1 7 4 &little>; };
    pmu-a72 { compatible = "arm,cortex-a72-pmu"; interrupts = <1 7 4 &big>; };
};"""


def prepare(*command):
    """Runs a step that may download or compile, and returns what it prints."""
    result = run(*command, status=None, timeout=1800, env=USER_ENVIRONMENT)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


@functools.cache
def arm_sysroot():
    BUILD.mkdir(parents=True, exist_ok=True)
    return Path(prepare("flock", BUILD / "aarch64.lock", ROOT / "tools/build-aarch64",
                        BUILD / "aarch64", "packaging/perfreel-static"))


@functools.cache
def static_perfreel(is_arm):
    if is_arm:
        arm_sysroot()
        return BUILD / "aarch64/packaging/perfreel-static"
    prepare("flock", BUILD / "static.lock", "ninja", "-C", BUILD, "packaging/perfreel-static")
    return BUILD / "packaging/perfreel-static"


class Guest:
    """A machine that boots when it is first needed, and again if a script hangs it."""

    def __init__(self, name, directory):
        self.name = name
        self.machine = MACHINES[name]
        self.is_arm = self.machine.flavour.startswith("arm64")
        self.directory = directory
        self.root = directory / "root"  # the guest's programs, at their paths, for --symfs
        self.qemu = None

    def workload(self, name, *flags):
        """Builds one of tests/workloads for this guest, and returns the program's path."""
        if not self.is_arm:
            return workload(name, "-static", *flags)
        return workload(name, "-static", "--target=aarch64-linux-gnu", f"--sysroot={arm_sysroot()}",
                        *flags, compiler="clang")

    def run(self, script, *programs, status=0, timeout=300):
        """Runs a script, and copies the files that it leaves to the current directory.

        Each program is a workload's name or a file's Path, and is put in the guest's /bin.
        """
        if not self.qemu:
            self._boot()
        self._write_job(script, programs)
        self.qemu.stdin.write(b"run\n")
        self._wait_until_ready(timeout)
        result = self._read_results(script)
        assert status in (None, result.returncode), (
            f"the script gave {result.returncode}:\n{result.stdout}{result.stderr}")
        return result

    @property
    def kallsyms(self):
        """A copy of /proc/kallsyms, as it was when first asked for."""
        copy = self.directory / "shared/kallsyms"
        if not copy.exists():
            self.run("cat /proc/kallsyms >/tmp/kallsyms; cp /tmp/kallsyms /host")
        return copy

    def perf_lines(self, path="perf.data", fields="comm", *flags, perf="perf-new", **options):
        """What stock perf prints on the host, given this guest's programs."""
        symbols = ["--symfs", self.root, "--no-inline"]
        return recording.perf_lines(path, fields, *symbols, *flags, perf=perf, **options)

    def stop(self):
        if self.qemu:
            with self.qemu:
                self.qemu.kill()
        self.qemu = None

    def _board(self):
        flags = ["-accel", "tcg", "-cpu", self.machine.cpu, "-smp", "2", "-m", "1024",
                 "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"]
        if self.machine.counts_instructions:
            flags += ["-icount", "shift=0,sleep=off"]
        if not self.is_arm:
            return ["qemu-system-x86_64", *flags]
        board = ["qemu-system-aarch64", "-M", "virt,gic-version=3", *flags]
        if not self.machine.has_two_pmus:
            return board
        tree = self.directory / "board.dtb"
        run(*board, "-M", f"dumpdtb={tree}")
        # Each interrupt gets a fourth cell, which names the CPUs that it belongs to.
        source = re.sub(r"(?m)^\s*interrupts = .*",
                        lambda line: re.sub(r"0x\w+ 0x\w+ 0x\w+", r"\g<0> 0", line[0]),
                        run("dtc", "-I", "dtb", "-O", "dts", tree).stdout)
        run("dtc", "-I", "dts", "-O", "dtb", "-o", tree, input=source + TWO_PMUS)
        return [*board, "-dtb", tree]

    def _write_initrd(self, kernel):
        shutil.copytree(ROOT / "tests/kernels/root", self.root, dirs_exist_ok=True)
        (self.root / "bin").mkdir(exist_ok=True)
        shutil.copy(static_perfreel(self.is_arm), self.root / "bin/perfreel")
        names = b"\n".join(bytes(path.relative_to(self.root)) for path in self.root.rglob("*"))
        ours = run("cpio", "-o", "-H", "newc", "-R", "0:0", input=names, text=False, cwd=self.root)
        (self.directory / "initrd").write_bytes((kernel / "initrd").read_bytes() + ours.stdout)

    def _boot(self):
        kernel = Path(prepare(ROOT / "tools/install-kernel", self.machine.suite,
                              self.machine.flavour))
        self._write_initrd(kernel)
        shared = self.directory / "shared"
        shutil.rmtree(shared, ignore_errors=True)
        shared.mkdir()
        console, bus = ("ttyAMA0", "device") if self.is_arm else ("ttyS0", "pci")
        self.qemu = subprocess.Popen(
            [*self._board(), "-kernel", kernel / "vmlinuz", "-initrd", self.directory / "initrd",
             "-append", f"console={console} {KERNEL_FLAGS}", "-serial", "stdio",
             "-fsdev", f"local,id=shared,path={shared},security_model=none",
             "-device", f"virtio-9p-{bus},fsdev=shared,mount_tag=host"],
            bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self._wait_until_ready(300)

    def _wait_until_ready(self, timeout):
        deadline, console = time.monotonic() + timeout, b""
        while b"guest is ready" not in console:
            left = max(deadline - time.monotonic(), 0)
            has_output = select.select([self.qemu.stdout], [], [], left)[0]
            if not has_output or not (output := self.qemu.stdout.read(4096)):
                self.stop()
                raise AssertionError(f"{self.name} {'died' if has_output else 'timed out'}:\n"
                                     + console.decode(errors="replace"))
            console += output

    def _write_job(self, script, programs):
        with tarfile.open(self.directory / "shared/job.tar", "w") as job:
            for program in programs:
                path = program if isinstance(program, Path) else self.workload(program)
                job.add(shutil.copy(path, self.root / "bin"), f"bin/{path.name}")
            entry = tarfile.TarInfo("job/script")
            entry.size = len(script.encode())
            job.addfile(entry, io.BytesIO(script.encode()))

    def _read_results(self, script):
        with tarfile.open(self.directory / "shared/results.tar") as results:
            for entry in results:
                if entry.isfile() and entry.name.startswith("work/"):
                    copy = Path(entry.name).relative_to("work")
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(results.extractfile(entry).read())
            status, stdout, stderr = (
                results.extractfile(f"job/{name}").read().decode(errors="replace")
                for name in ("status", "stdout", "stderr"))
        return subprocess.CompletedProcess(script, int(status), stdout, stderr)


def main(name, script, *programs):
    """Leaves the script's files in a new directory, and says where."""
    directory = Path(tempfile.mkdtemp(prefix="perfreel-guest-"))
    guest = Guest(name, directory)
    (directory / "work").mkdir()
    os.chdir(directory / "work")
    try:
        result = guest.run(script, *programs, status=None)
    finally:
        guest.stop()
    print(result.stdout, end="")
    print(f"{result.stderr}The script's files are in {directory}/work", file=sys.stderr)
    return result.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
