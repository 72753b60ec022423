#include "capture/python/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "base/system.h"
#include "events/aux_pmu.h"
#include "events/privilege.h"

#define WITHOUT_BPF "or use --jit, with which CPython 3.12 and later name their own functions"

extern const unsigned char python_walk_object[];
extern const unsigned python_walk_object_size;

struct python_program {
	int stub_fd, jump_table_fd;
	int stub_errno;
	bool has_unusable_clock;

	struct bpf_object *object;
	struct ring_buffer *messages;
	int processes_fd, epoch_fd;
	uint64_t epoch;
	python_receiver *receive;
	void *context;
};

static bool kernel_is_at_least(unsigned long major, unsigned long minor)
{
	struct utsname system;
	char *rest;

	if (uname(&system) != 0)
		return false;
	unsigned long own_major = strtoul(system.release, &rest, 10);

	return own_major != major ? own_major > major
				  : *rest && strtoul(rest + 1, NULL, 10) >= minor;
}

static bool kernel_shows_sample_time(void)
{
	return kernel_is_at_least(6, 3);
}

static bool kernel_can_run_program(void)
{
	return kernel_is_at_least(5, 8) && access("/sys/kernel/btf/vmlinux", F_OK) == 0;
}

static bool may_load_programs(void)
{
	return has_capability(CAP_SYS_ADMIN) ||
	       (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

void python_program_choose_clock(struct record_options *options)
{
	struct sampling_options *sampling = &options->sampling;
	bool is_live = sampling->call_graph.mode == CALL_GRAPH_LIVE, traces = false;

	array_for (spec, &options->events.list) {
		is_live |= spec->call_graph.mode == CALL_GRAPH_LIVE;
		traces |= tracer_of(spec->pmu) !=
			  TRACER_NONE; /* its timestamps need perf's own clock */
	}
	if (!is_live || traces || sampling->no_interpreters || sampling->has_clock ||
	    kernel_shows_sample_time() || !kernel_can_run_program() || !may_load_programs())
		return;
	sampling->has_clock = true;
	sampling->clock = CLOCK_MONOTONIC;
}

static int load_stub(int jump_table_fd)
{
	const struct bpf_insn code[] = {
		/* bpf_tail_call(context, jump_table, 0). The first instruction takes two slots. */
		// NOLINTNEXTLINE(misc-redundant-expression): BPF_LD and BPF_IMM are both 0
		{ .code = BPF_LD | BPF_DW | BPF_IMM,
		  .dst_reg = BPF_REG_2,
		  .src_reg = BPF_PSEUDO_MAP_FD,
		  .imm = jump_table_fd },
		{ 0 },
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3, .imm = 0 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call },
		/* That returns only while the table is empty. 1 keeps the sample. */
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0, .imm = 1 },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	return bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "perfreel_stub", "Dual MIT/GPL", code,
			     ARRAY_SIZE(code), NULL);
}

bool python_program_open(struct python_program **opened, const struct record_options *options,
			 const struct event_plan *plan, struct reel_error *err)
{
	const struct sampling_options *sampling = &options->sampling;
	bool is_live = false, has_use = false;

	array_for (event, &plan->events) {
		is_live |= event->unwinds_live;
		has_use |= python_program_suits(event);
	}
	if (!is_live || sampling->no_interpreters)
		return true;
	struct python_program *program = *opened = NEW(struct python_program, err);

	if (!program)
		return false;
	program->stub_fd = program->jump_table_fd = -1;
	program->has_unusable_clock = !kernel_shows_sample_time() &&
				      !(sampling->has_clock && sampling->clock == CLOCK_MONOTONIC);
	if (!has_use || program->has_unusable_clock || !may_load_programs() ||
	    !kernel_can_run_program())
		return true;
	program->jump_table_fd = bpf_map_create(BPF_MAP_TYPE_PROG_ARRAY, "perfreel_jump",
						sizeof(int), sizeof(int), 1, NULL);
	if (program->jump_table_fd >= 0)
		program->stub_fd = load_stub(program->jump_table_fd);
	program->stub_errno = errno;
	return true;
}

void python_program_close(struct python_program *program)
{
	if (!program)
		return;
	close_fd(&program->stub_fd);
	close_fd(&program->jump_table_fd);
	ring_buffer__free(program->messages);
	bpf_object__close(program->object);
	free(program);
}

/* A tracepoint's programs belong to the tracepoint, and run for everyone who uses it. */
bool python_program_suits(const struct planned_event *event)
{
	const char *pmu = event->spec.pmu ?: "";

	return event->unwinds_live && event->attr.type != PERF_TYPE_TRACEPOINT &&
	       event->attr.type != PERF_TYPE_BREAKPOINT && strcmp(pmu, "kprobe") != 0 &&
	       strcmp(pmu, "uprobe") != 0;
}

void python_program_attach(const struct python_program *program, const struct planned_event *event,
			   int fd)
{
	/* If it fails, the samples are counted among those that have no Python frames. */
	if (program && program->stub_fd >= 0 && python_program_suits(event))
		ioctl(fd, PERF_EVENT_IOC_SET_BPF, program->stub_fd);
}

static bool fail_to_load(int errnum, struct reel_error *err)
{
	fail_errnum(err, errnum, "the kernel refuses the BPF program");
	return advise(err, errnum == EPERM ? "record outside any user namespace, seccomp filter or "
					     "lockdown, " WITHOUT_BPF
					   : "report this with the kernel's version, " WITHOUT_BPF);
}

static bool check_stub(const struct python_program *program, struct reel_error *err)
{
	if (!kernel_can_run_program()) {
		fail(err, REEL_UNSUPPORTED, "reading them needs Linux 5.8, built with BTF");
		return advise(err, "use a kernel with CONFIG_DEBUG_INFO_BTF, " WITHOUT_BPF);
	}
	if (!may_load_programs()) {
		fail_errnum(err, EPERM, "cannot load BPF");
		return advise(err, "record as root or with CAP_BPF and CAP_PERFMON, " WITHOUT_BPF);
	}
	if (program->has_unusable_clock) {
		fail(err, REEL_UNSUPPORTED, "before Linux 6.3 they need the monotonic clock");
		return advise(err, "record with -k mono");
	}
	return program->stub_fd >= 0 || fail_to_load(program->stub_errno, err);
}

static int pass_message(void *context, void *message, size_t size)
{
	const struct python_program *program = context;

	program->receive(program->context, cursor_over(message, size, false));
	return 0;
}

/* Sets errno on failure. */
static bool load_object(struct python_program *program, size_t ring_size)
{
	struct bpf_object *object = program->object =
		bpf_object__open_mem(python_walk_object, python_walk_object_size, NULL);
	struct bpf_map *ring = object ? bpf_object__find_map_by_name(object, "messages") : NULL;

	if (!ring || bpf_map__set_max_entries(ring, ring_size) != 0 ||
	    bpf_object__load(object) != 0)
		return false;
	int fd = bpf_program__fd(bpf_object__find_program_by_name(object, "perfreel_python"));

	program->processes_fd = bpf_object__find_map_fd_by_name(object, "processes");
	program->epoch_fd = bpf_object__find_map_fd_by_name(object, "epoch");
	program->messages = ring_buffer__new(bpf_map__fd(ring), pass_message, program, NULL);
	return program->messages &&
	       bpf_map_update_elem(program->jump_table_fd, &(int){ 0 }, &fd, BPF_ANY) == 0;
}

bool python_program_load(struct python_program *program, size_t ring_size, python_receiver *receive,
			 void *context, struct reel_error *err)
{
	if (!check_stub(program, err))
		return false;
	program->receive = receive;
	program->context = context;
	/* libbpf would write its complaints to stderr. */
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	bool ok = load_object(program, ring_size) || fail_to_load(errno, err);

	if (print)
		libbpf_set_print(print);
	return ok;
}

bool python_program_add_process(struct python_program *program, const struct python_exec *exec,
				const struct python_process *process)
{
	return bpf_map_update_elem(program->processes_fd, exec, process, BPF_ANY) == 0;
}

void python_program_forget_code(struct python_program *program)
{
	program->epoch++;
	bpf_map_update_elem(program->epoch_fd, &(int){ 0 }, &program->epoch, BPF_ANY);
}

void python_program_read(struct python_program *program)
{
	ring_buffer__consume(program->messages);
}
