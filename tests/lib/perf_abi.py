"""Constants of <linux/perf_event.h> and of the perf.data format, without their prefixes."""

from enum import IntEnum, IntFlag


class Record(IntEnum):
    MMAP = 1
    LOST = 2
    COMM = 3
    EXIT = 4
    FORK = 7
    SAMPLE = 9
    MMAP2 = 10
    LOST_SAMPLES = 13
    SWITCH = 14
    KSYMBOL = 17
    CGROUP = 19
    CALLCHAIN_DEFERRED = 22
    HEADER_ATTR = 64
    HEADER_TRACING_DATA = 66
    HEADER_BUILD_ID = 67
    FINISHED_ROUND = 68
    AUXTRACE = 71
    EVENT_UPDATE = 78
    HEADER_FEATURE = 80
    COMPRESSED = 81
    FINISHED_INIT = 82
    COMPRESSED2 = 83
    SIMPLEPERF_EVENT_ID = 32774


class Misc(IntEnum):
    """A record header's misc field. A high bit's meaning depends on the record's type."""

    KERNEL = 1
    USER = 2
    COMM_EXEC = MMAP_DATA = SWITCH_OUT = 1 << 13
    MMAP_BUILD_ID = SWITCH_OUT_PREEMPT = 1 << 14


class Sample(IntFlag):
    """The bits of an attr's sample_type."""

    IP = 1 << 0
    TID = 1 << 1
    TIME = 1 << 2
    READ = 1 << 4
    CALLCHAIN = 1 << 5
    CPU = 1 << 7
    PERIOD = 1 << 8
    RAW = 1 << 10
    BRANCH_STACK = 1 << 11
    REGS_USER = 1 << 12
    STACK_USER = 1 << 13
    WEIGHT = 1 << 14
    DATA_SRC = 1 << 15
    IDENTIFIER = 1 << 16
    REGS_INTR = 1 << 18
    CGROUP = 1 << 21
    WEIGHT_STRUCT = 1 << 24


class ReadFormat(IntFlag):
    TOTAL_TIME_ENABLED = 1 << 0
    TOTAL_TIME_RUNNING = 1 << 1
    ID = 1 << 2
    GROUP = 1 << 3
    LOST = 1 << 4


class BranchSample(IntFlag):
    CALL_STACK = 1 << 11
    HW_INDEX = 1 << 17
    COUNTERS = 1 << 19


class AttrBit(IntEnum):
    """The position of each bit-field in an attr's flags."""

    EXCLUDE_KERNEL = 5
    EXCLUDE_HV = 6
    PRECISE_IP = 15
    SAMPLE_ID_ALL = 18
    USE_CLOCKID = 25
    CONTEXT_SWITCH = 26
    DEFER_CALLCHAIN = 38


class Feature(IntEnum):
    TRACING_DATA = 1
    BUILD_ID = 2
    HOSTNAME = 3
    OSRELEASE = 4
    ARCH = 6
    NRCPUS = 7
    CMDLINE = 11
    EVENT_DESC = 12
    BRANCH_STACK = 15
    GROUP_DESC = 17
    AUXTRACE = 18
    STAT = 19
    SAMPLE_TIME = 21
    DIR_FORMAT = 24
    COMPRESSED = 27
    CLOCK_DATA = 29
    CLN_SIZE = 34
    SIMPLEPERF_FILE = 128
    SIMPLEPERF_FILE2 = 132
    HIPERF_FILES_SYMBOL = 192


class Context(IntEnum):
    """The markers that separate the parts of a callchain."""

    HV = 2**64 - 32
    KERNEL = 2**64 - 128
    USER = 2**64 - 512
    USER_DEFERRED = 2**64 - 640
    MAX = 2**64 - 4095


class EventType(IntEnum):
    HARDWARE = 0
    SOFTWARE = 1
    TRACEPOINT = 2


class Software(IntEnum):
    CPU_CLOCK = 0
    TASK_CLOCK = 1
    PAGE_FAULTS = 2
    CONTEXT_SWITCHES = 3
    DUMMY = 9


# Events, each as an attr's (type, config).
CYCLES = (EventType.HARDWARE, 0)
CPU_CLOCK = (EventType.SOFTWARE, Software.CPU_CLOCK)
TASK_CLOCK = (EventType.SOFTWARE, Software.TASK_CLOCK)
PAGE_FAULTS = (EventType.SOFTWARE, Software.PAGE_FAULTS)
CONTEXT_SWITCHES = (EventType.SOFTWARE, Software.CONTEXT_SWITCHES)

EVENT_UPDATE_NAME = 2
KSYMBOL_TYPE_BPF, KSYMBOL_FLAGS_UNREGISTER = 1, 1
SAMPLE_REGS_ABI_64 = 2
REGISTER_COUNTS = {"x86_64": 24, "aarch64": 33}
