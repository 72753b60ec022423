"""Labels, --where, and grouping and comparing by them, on made-up recordings."""

import collections
import fnmatch
import random
import re

import pytest

from perf_abi import Sample
from perfdata import CHRISTMAS, DEFAULT_FIELDS, MS, SECOND, Recording
from scenes import spent
from support import perfreel
from totals import at, folded_totals, go_pprof, inputs, samples_by
from views import Sampled, check_views

ID, OTHER = "0123456789abcdef" * 4, "fedcba9876543210" * 4
POD = "1b2c3d4e-0000-4111-8222-333344445555"
SLICED = POD.replace("-", "_")
NONE = "[none]"


def with_cgroups(host="web1", **labels):
    made = Recording(fields=DEFAULT_FIELDS | Sample.CGROUP)
    made.describe_host(host)
    made.set_wall_clock(CHRISTMAS, made.now)
    if labels:
        made.label(**labels)
    made.comm(1, "app")
    return made


def machine(path, host="web1", counts=None, **labels):
    """`counts` maps (function, cgroup) to a number of samples."""
    made = with_cgroups(host, **labels)
    for (function, cgroup), count in (counts or {("work", "/"): 1}).items():
        made.map(function)
        for _ in range(count):
            made.sample(function, cgroup=made.cgroup(cgroup))
    return made.save_file(path)


@pytest.mark.parametrize("path, container, pod, unit", [
    ("/", NONE, NONE, NONE),
    ("/system.slice/nginx.service", NONE, NONE, "nginx.service"),
    ("/system.slice/system-getty.slice/getty@tty1.service", NONE, NONE, "getty@tty1.service"),
    ("/system.slice/postgresql.service/workers", NONE, NONE, "postgresql.service"),
    ("/user.slice/user-1000.slice/user@1000.service/app.slice/a\\x2db.scope", NONE, NONE,
     "a\\x2db.scope"),
    (f"/docker/{ID}", ID, NONE, NONE),
    (f"/docker/{OTHER}/docker/{ID}/init", ID, NONE, NONE),
    (f"/system.slice/docker-{ID}.scope", ID, NONE, f"docker-{ID}.scope"),
    (f"/kubepods/burstable/pod{POD}/{ID}", ID, POD, NONE),
    (f"/kubepods/pod{POD}/crio-{ID}", ID, POD, NONE),
    (f"/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod{SLICED}.slice/"
     f"cri-containerd-{ID}.scope", ID, POD, f"cri-containerd-{ID}.scope"),
    (f"/kubepods.slice/kubepods-pod{SLICED}.slice/crio-{ID}.scope/container", ID, POD,
     f"crio-{ID}.scope"),
    (f"/kubepods.slice/kubepods-pod{SLICED}.slice/crio-conmon-{ID}.scope", NONE, POD,
     f"crio-conmon-{ID}.scope"),
    (f"/system.slice/containerd.service/kubepods-pod{SLICED}.slice:cri-containerd:{ID}", ID, POD,
     "containerd.service"),
    (f"/machine.slice/libpod-{ID}.scope/container", ID, NONE, f"libpod-{ID}.scope"),
    (f"/machine.slice/machine-libpod_pod_{OTHER}.slice/libpod-{ID}.scope", ID, OTHER,
     f"libpod-{ID}.scope"),
    (f"/libpod_parent/{OTHER}/libpod-{ID}", ID, OTHER, NONE),
    (f"/docker/{ID[1:]}/podcast/.service", NONE, NONE, NONE),
])
def test_a_cgroups_path_gives_the_container_the_pod_and_the_unit(path, container, pod, unit):
    machine("perf.data", counts={("work", path): 2})
    assert samples_by("cgroup,container,pod,unit") == {(path, container, pod, unit): 2}


def test_every_view_follows_a_thread_from_one_cgroup_to_another():
    made, kept = with_cgroups(), []
    made.ksymbol("work", 0xffffffffb0000000)
    for unit in "aabbab":
        made.sample(0xffffffffb0000000, cgroup=made.cgroup(f"/system.slice/{unit}.service"))
        kept += [Sampled(made.now, "work")] * (unit == "b")
    check_views([made.save()], kept, "--where", "unit=b.*")
    check_views([made.save()], kept, "--where", "cgroup!=*/a.service")


@pytest.mark.threaded
@pytest.mark.parametrize("seed", range(4))
def test_any_conditions_keep_the_same_samples_of_recordings_and_summaries(seed):
    rng, population = random.Random(seed), collections.Counter()
    units = {"/a.service": "a.service", "/ab.service": "ab.service", "/": ""}
    for host, zone in [("web1", "east"), ("web2", "west"), ("db1", "")]:
        counts = {("work", cgroup): rng.randrange(1, 50) for cgroup in units}
        machine(f"{host}.data", host, counts, **({"zone": zone} if zone else {}))
        population.update({(host, zone, units[key[1]]): count for key, count in counts.items()})
    perfreel("push", "--to", "summaries", "web1.data", "web2.data", "db1.data")
    globs = {"host": ["web*", "db1", "*[12]"], "zone": ["east", "?*", "", "*st"],
             "unit": ["a*", "a.service", "", "?.*"]}

    def holds(labels, conditions):
        def matches(key, glob):
            return fnmatch.fnmatchcase(dict(zip(globs, labels))[key], glob)

        return all(any(matches(*other[::2]) for other in conditions if other[:2] == (key, "="))
                   if sign == "=" else not matches(key, glob) for key, sign, glob in conditions)

    for _ in range(12):
        conditions = [(key, rng.choice(["=", "!="]), rng.choice(globs[key]))
                      for key in rng.choices(list(globs), k=rng.randrange(1, 4))]
        flags = [f"--where={''.join(condition)}" for condition in conditions]
        expected = {tuple(value or NONE for value in labels): count
                    for labels, count in population.items() if holds(labels, conditions)}
        for source in (inputs("web1.data", "web2.data", "db1.data"), ["-i", "summaries"]):
            assert samples_by("host,zone,unit", *source, *flags) == expected, flags


def test_numbers_and_waits_are_labels_too():
    made = Recording()
    made.map("work")
    for tid, cpu in [(1, 0), (12, 1), (13, 1), (23, 2)]:
        made.sample("work", tid=tid, pid=1, cpu=cpu)
    made.switch_out(preempted=True)
    made.now += 5 * MS
    made.switch_in()
    made.switch_out()
    made.now += 7 * MS
    made.switch_in()
    made.save()
    assert samples_by("cpu", "--where", "tid=1?", "--where", "pid=1") == {1: 2}
    assert samples_by("cpu,host", "--where", "cpu!=1") == {(0, "unknown"): 1, (2, "unknown"): 1}
    waits = folded_totals("--time-kind", "off", "--where", "state=blocked")
    assert list(waits.values()) == [7 * MS]


def test_an_unknown_key_is_refused_with_the_keys_that_exist():
    machine("perf.data", zone="east")
    perfreel("push", "--to", "summaries", "perf.data")
    for source, known in [("perf.data", "cgroup, cmdline, comm, container, cpu, host, pid, pod, "
                           "reason, state, tid, unit, waker, zone"),
                          ("summaries", "cgroup, comm, host, state, zone")]:
        for flags in (["report", "--where", "zon=east"], ["report", "--sort", "zon"],
                      ["convert", "--to", "folded", "--where", "zon!=a"]):
            result = perfreel(*flags, "-i", source, status=2)
            assert "no label 'zon'" in result.stderr and f"labels are {known}" in result.stderr
            assert ("dso, sym" in result.stderr) == ("--sort" in flags) and not result.stdout
    assert samples_by("pod", "-i", "summaries") == {NONE: 1}
    assert "--pid: the input has no label" in perfreel("report", "-i", "summaries", "--pid", 1,
                                                       status=2).stderr


@pytest.mark.parametrize("flags", ["report --sort cgroup", "report --where container=a*",
                                   "script -F cgroup"])
def test_a_recording_without_cgroups_is_refused_with_the_remedy(flags):
    assert "--all-cgroups" in perfreel(*flags.split(), "-i", spent("a", work=1), status=2).stderr


@pytest.mark.parametrize("text", ["host", "=a", "!=a"])
def test_a_condition_needs_a_key_and_a_glob(text):
    assert "is not KEY=GLOB" in perfreel("report", "--where", text, status=2).stderr


def test_a_cgroup_that_no_record_names_is_unknown_and_said_to_be():
    made = with_cgroups()
    made.map("work")
    for cgroup in (7, made.cgroup("/a"), 7, 8):
        made.sample("work", cgroup=cgroup)
    assert samples_by("cgroup", "-i", made.save()) == {"unknown": 3, "/a": 1}
    assert "3 samples are in cgroups that" in perfreel("script", "-F", "cgroup").stderr


def test_values_stay_text_and_match_alike_in_a_summary():
    value, shown = "a'\"\\b\n\x1b[31m\udcff é", "a'\"\\b\\x0a\\x1b[31m\\xff é"
    machine("perf.data", "web1", {("work", f"/{value}"): 3}, team=value)
    machine("other.data", "web2", team="plain")
    perfreel("push", "--to", "summaries", "perf.data", "other.data")
    for source in (inputs("perf.data", "other.data"), ["-i", "summaries"]):
        for glob in (value, shown):
            glob = re.sub(r"[\\[]", r"\\\g<0>", glob)
            assert samples_by("team,cgroup", *source, "--where", f"team={glob}") == {
                (shown, f"/{shown}"): 3}
    for command in ("info", "script -F cgroup", "script --show-cgroup-events"):
        text = perfreel(*command.split()).stdout
        assert shown in text and "\x1b" not in text


def test_pprof_gets_the_labels_and_a_rewrite_keeps_them():
    machine("perf.data", counts={("work", f"/docker/{ID}"): 1}, zone="east")
    perfreel("convert", "-o", "out.pb.gz")
    raw = go_pprof("-raw", "out.pb.gz")
    assert all(text in raw for text in ("zone:[east]", "host:[web1]", f"container:[{ID}]"))
    for command in ("inject", "inject -z", "inject --symbols", "repair"):
        perfreel(*command.split(), "-i", "perf.data", "-o", "copy")
        assert samples_by("zone,container", "-i", "copy") == {("east", ID): 1}


def changes(*flags, **options):
    """Maps each made-up function to its old and its new total."""
    rows = re.findall(r"^ +([\d.]+) +([\d.]+) .* \[(\w+)]$",
                      perfreel("diff", *flags, **options).stdout, re.M)
    return {name: (round(float(old)), round(float(new))) for old, new, name in rows}


def deploy(path, host, slow_from):
    made = with_cgroups(host)
    made.map("parse", "sort")
    for second in range(10):
        made.now += SECOND
        made.sample("parse", period=(3 if second >= slow_from else 1) * MS,
                    cgroup=made.cgroup("/a.service"))
        made.sample("sort", period=MS, cgroup=made.cgroup("/b.service"))
    return made.save_file(path)


def test_one_source_is_compared_before_and_after_a_moment():
    deploy("perf.data", "web1", slow_from=5)
    moment = at(CHRISTMAS + 5500 * MS)
    flags = ["--old-until", moment, "--new-since", moment]
    expected = {"total": (10, 20), "parse": (5, 15), "sort": (5, 5)}
    assert changes(*flags) == changes(*flags, "perf.data") == changes(*flags, "-i", ".") == expected
    assert changes(*flags, "--since", at(CHRISTMAS + 3500 * MS), "--where", "unit=a*") == {
        "total": (2, 15), "parse": (2, 15)}
    perfreel("diff", *flags, "--fail-above", 50, status=3)


def test_a_canary_is_compared_with_the_rest():
    paths = [deploy(host, host, 0 if host == "canary" else 10) for host in ("a", "b", "canary")]
    perfreel("push", "--to", "summaries", *paths)
    flags = ["--old-where", "host!=canary", "--new-where", "host=canary"]
    for source in (["-i", *paths], ["summaries"]):
        assert changes(*flags, *source) == {"total": (40, 40), "parse": (20, 30), "sort": (20, 10)}
        # Conditions on one key are alternatives only among themselves.
        assert changes("--where", "host=[ac]*", "--old-where", "host=[ab]", "--new-where",
                       "host=c*", *source)["parse"] == (10, 30)


def test_sides_that_cannot_differ_or_be_read_twice_are_refused():
    machine("perf.data")
    assert "nothing tells the sides apart" in perfreel("diff", "-i", "perf.data", status=2).stderr
    assert "a pipe cannot be read for both" in perfreel("diff", "--old-where", "host=a", "-",
                                                        status=2).stderr
