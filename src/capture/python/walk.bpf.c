/* Runs when a sample is taken, and sends the recorder the thread's Python frames. They must be read
 * now, since CPython reuses a frame's memory as soon as it returns.
 *
 * The process's memory is only read, and is not trusted: every loop and length has a bound.
 *
 * The verifier checks a global function once, however often it is called, and that keeps loading
 * quick. Such a function takes only numbers, so the state of a walk is in a per-CPU map. The kernel
 * runs one tracing program at a time on a CPU. */
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "capture/python/abi.h"
#include "capture/python/kernel_types.bpf.h"

/* Only programs under a licence that is compatible with the GPL may read user memory. */
char program_license[] SEC("license") = "Dual MIT/GPL";

enum { KEEP_SAMPLE = 1 };
enum step { STEP_AGAIN, STEP_DONE, STEP_FAILED };

enum {
	BATCH = 32, /* a loop of n * m steps, in two functions, is verified in n + m */
	MAX_THREADS = 4096,
	/* On aarch64, pthread_self() lies this close below the thread pointer. On x86-64 they are
	 * equal. */
	MAX_PTHREAD_SIZE = 4096,
	SIGNATURE_SIZE = 16,
	/* A read costs far more than its bytes, so these two take more than they may need. */
	STRING_START_SIZE = 128,
	FRAME_WINDOW_SIZE = 1024,
	MIN_PAGE_SIZE = 4096,
};

struct python_walk {
	struct python_process process;
	__u64 salt, thread_pointer;
	__u64 interpreter, thread, threads_passed;
	__u64 frame;
	__u64 cframe, outer_cframe, outer_frame; /* for 3.11 */
	__u64 last_code, last_id, last_file, last_file_signature;
	__u64 window_start, window_end; /* of the copy in `window` */
	__u64 window[(FRAME_WINDOW_SIZE + PYTHON_MAX_OBJECT) / 8];
	__u64 code_words[PYTHON_MAX_OBJECT / 8], string_words[STRING_START_SIZE / 8];
	struct python_stack_message message;
	struct python_entry entries[PYTHON_MAX_ENTRIES];
};

struct code_draft {
	struct python_code_message message;
	__u8 data[2 * PYTHON_MAX_TEXT + PYTHON_MAX_LINE_TABLE];
};

#define DEFINE_MAP(name, kind, key_type, value_type, count) \
	struct {                                            \
		__uint(type, BPF_MAP_TYPE_##kind);          \
		__uint(key_size, sizeof(key_type));         \
		__uint(value_size, sizeof(value_type));     \
		__uint(max_entries, count);                 \
	} name SEC(".maps")

DEFINE_MAP(processes, LRU_HASH, struct python_exec, struct python_process, PYTHON_MAX_PROCESSES);
/* The recorder changes this to have every code object described again. */
DEFINE_MAP(epoch, ARRAY, __u32, __u64, 1);
DEFINE_MAP(described, LRU_HASH, __u64, __u8, 32768);
/* The thread states that took long to find, by thread id. */
DEFINE_MAP(threads, LRU_HASH, __u32, __u64, MAX_THREADS);
DEFINE_MAP(walks, PERCPU_ARRAY, __u32, struct python_walk, 1);
DEFINE_MAP(drafts, PERCPU_ARRAY, __u32, struct code_draft, 1);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF); /* the recorder sets its size */
} messages SEC(".maps");

static __always_inline void *only_value(void *map)
{
	return bpf_map_lookup_elem(map, &(__u32){ 0 });
}

/* Keeps the compiler from checking one register and using another, which the verifier rejects. */
static __always_inline __u64 at_most(__u64 value, __u64 limit)
{
	asm volatile("if %0 <= %1 goto +1; %0 = %1" : "+r"(value) : "i"(limit));
	return value;
}

static __always_inline __u64 mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

/* A read that fails leaves zeros. */
static __always_inline bool read_user(void *to, __u64 size, __u64 address)
{
	return bpf_probe_read_user(to, size, (const void *)address) == 0;
}

static __always_inline __u64 read_word(__u64 address)
{
	__u64 word;

	read_user(&word, sizeof word, address);
	return word;
}

/* Returns the field at an offset in a copied object, with whatever follows it in the same word. */
static __always_inline __u64 field(const __u64 *words, __u64 offset)
{
	return words[at_most(offset / 8, PYTHON_MAX_OBJECT / 8 - 1)] >> offset % 8 * 8;
}

struct string_data {
	__u64 address, size, width;
	__u64 copied_end; /* w->string_words has the string up to this address */
};

/* A long string loses its start, which matters least in a path or a qualified name. */
static __always_inline struct string_data find_text(struct python_walk *w, __u64 string)
{
	const struct python_layout *layout = &w->process.layout;
	/* The next page may not be there. */
	__u64 copied = string % MIN_PAGE_SIZE <= MIN_PAGE_SIZE - STRING_START_SIZE
			       ? STRING_START_SIZE
			       : PYTHON_STRING_STATE + 8;

	read_user(w->string_words, at_most(copied, STRING_START_SIZE), string);
	__u64 state = w->string_words[PYTHON_STRING_STATE / 8];
	__u64 width = state & PYTHON_STRING_IS_COMPACT ? state >> PYTHON_STRING_WIDTH_SHIFT & 7 : 0;
	__u64 start = state & PYTHON_STRING_IS_ASCII ? layout->ascii_size : layout->compact_size;
	__u64 whole = w->string_words[PYTHON_OBJECT_LENGTH / 8] * width;
	__u64 size = at_most(whole, PYTHON_MAX_TEXT);

	return (struct string_data){ string + start + whole - size, size, width, string + copied };
}

/* The end of a string tells it from an earlier one at the same address. Before a short text, it
 * takes in the end of the header, which seldom changes. */
static __always_inline __u64 signature_of(struct python_walk *w, __u64 string)
{
	struct string_data text = find_text(w, string);
	__u64 from = text.address + text.size - SIGNATURE_SIZE, end[SIGNATURE_SIZE / 8];

	if (from + SIGNATURE_SIZE <= text.copied_end)
		__builtin_memcpy(
			end,
			(const __u64 *)((const __u8 *)w->string_words +
					at_most(from - string, STRING_START_SIZE - SIGNATURE_SIZE)),
			sizeof end);
	else
		read_user(end, sizeof end, from);
	return mix(mix(string + text.size, end[0]), end[1]);
}

/* Returns how many bytes it copied. */
static __always_inline __u64 append(__u8 *to, __u64 address, __u64 size, __u64 limit)
{
	size = at_most(size, limit);
	return at_most(read_user(to, size, address) ? size : 0, limit);
}

/* Sends the names and the line table of the code object that was read last. The recorder could not
 * fetch them itself from a process that is about to exit. */
__noinline int describe_code(__u64 id)
{
	struct python_walk *w = only_value(&walks);
	struct code_draft *draft = only_value(&drafts);

	if (!w || !draft)
		return false;
	const struct python_layout *layout = &w->process.layout;
	struct string_data name = find_text(w, field(w->code_words, layout->code_name));
	struct string_data file = find_text(w, field(w->code_words, layout->code_file));
	__u64 table = field(w->code_words, layout->code_line_table);

	name.size = append(draft->data, name.address, name.size, PYTHON_MAX_TEXT);
	file.size = append(draft->data + name.size, file.address, file.size, PYTHON_MAX_TEXT);
	__u64 table_size = append(draft->data + name.size + file.size, table + PYTHON_BYTES_DATA,
				  read_word(table + PYTHON_OBJECT_LENGTH), PYTHON_MAX_LINE_TABLE);

	draft->message = (struct python_code_message){
		.type = PYTHON_MESSAGE_CODE,
		.minor = layout->minor,
		.id = id,
		.first_line = field(w->code_words, layout->code_first_line),
		.name_size = name.size,
		.file_size = file.size,
		.line_table_size = table_size,
		.name_width = name.width,
		.file_width = file.width,
	};
	if (bpf_ringbuf_output(&messages, draft,
			       sizeof draft->message + name.size + file.size + table_size,
			       BPF_RB_NO_WAKEUP))
		return false;
	bpf_map_update_elem(&described, &id, &(__u8){ 0 }, BPF_ANY);
	return true;
}

/* Reads a code object, and sets last_id. Its address alone is no identity, because a module's code
 * is freed once it has run, and the next one's takes its place. */
__noinline int identify_code(__u64 code)
{
	struct python_walk *w = only_value(&walks);

	if (!w)
		return false;
	const struct python_layout *layout = &w->process.layout;

	if (!read_user(w->code_words, at_most(layout->code_size, PYTHON_MAX_OBJECT), code) ||
	    field(w->code_words, PYTHON_OBJECT_TYPE) != w->process.code_type)
		return false;
	__u64 file = field(w->code_words, layout->code_file);

	if (file != w->last_file)
		w->last_file_signature = signature_of(w, w->last_file = file);
	__u64 id = mix(mix(w->salt, code), w->last_file_signature);

	id = mix(id, signature_of(w, field(w->code_words, layout->code_name)));
	id = mix(id, field(w->code_words, layout->code_line_table));
	id = mix(id, (__u32)field(w->code_words, layout->code_first_line));
	w->last_code = code;
	w->last_id = id;
	return bpf_map_lookup_elem(&described, &id) || describe_code(id);
}

static __always_inline enum step push(struct python_walk *w, struct python_entry entry)
{
	if (w->message.count >= PYTHON_MAX_ENTRIES) {
		w->message.is_too_deep = true;
		return STEP_DONE;
	}
	w->entries[at_most(w->message.count++, PYTHON_MAX_ENTRIES - 1)] = entry;
	return STEP_AGAIN;
}

static __always_inline enum step push_call_from_c(struct python_walk *w, __u64 address)
{
	return push(w, (struct python_entry){ .value = address, .is_call_from_c = true });
}

/* In 3.11, each call of the eval function has a _PyCFrame among its locals. Its frames end where
 * those of the next one begin. */
static __always_inline void enter_cframe(struct python_walk *w, __u64 cframe)
{
	w->cframe = cframe;
	w->outer_cframe = read_word(cframe + w->process.layout.cframe_previous);
	w->outer_frame = read_word(w->outer_cframe + w->process.layout.cframe_frame);
}

static __always_inline enum step push_frame(struct python_walk *w, const __u64 *words, __u8 owner)
{
	const struct python_layout *layout = &w->process.layout;
	/* From 3.14, the low bits of the reference are tags. */
	__u64 code = field(words, layout->frame_code) & ~7ull;
	__u64 instruction = field(words, layout->frame_instruction);
	__s32 offset = layout->minor >= 11   ? instruction - (code + layout->code_size)
		       : layout->minor == 10 ? instruction * 2
					     : instruction;

	if ((!code || code != w->last_code) && !identify_code(code))
		return STEP_FAILED;
	/* Like a traceback, this hides frames that have not begun, and the interpreter's shims. */
	if (layout->code_first_traceable && owner != PYTHON_OWNER_GENERATOR &&
	    offset < 2 * (__s32)field(w->code_words, layout->code_first_traceable))
		return STEP_AGAIN;
	return push(w, (struct python_entry){ .value = w->last_id, .offset = offset });
}

/* From 3.11, a frame's callers mostly lie just below it, so some of its page is copied with it. */
static __always_inline bool move_window(struct python_walk *w, __u64 frame)
{
	const struct python_layout *layout = &w->process.layout;
	__u64 below = layout->minor >= 11 ? at_most(frame % MIN_PAGE_SIZE, FRAME_WINDOW_SIZE) : 0;

	w->window_start = frame - below;
	w->window_end = frame + layout->frame_size;
	return read_user(w->window, at_most(below + layout->frame_size, sizeof w->window),
			 w->window_start);
}

__noinline int step_to_caller(void)
{
	struct python_walk *w = only_value(&walks);

	if (!w)
		return STEP_FAILED;
	const struct python_layout *layout = &w->process.layout;
	__u64 frame = w->frame;

	if (w->cframe && frame == w->outer_frame) {
		__u64 cframe = w->cframe;

		enter_cframe(w, frame ? w->outer_cframe : 0);
		return push_call_from_c(w, cframe);
	}
	if (!frame)
		return STEP_DONE;
	if ((frame < w->window_start || frame + layout->frame_size > w->window_end) &&
	    !move_window(w, frame))
		return STEP_FAILED;
	const __u64 *words =
		&w->window[at_most((frame - w->window_start) / 8, FRAME_WINDOW_SIZE / 8)];
	__u8 owner = layout->frame_owner ? field(words, layout->frame_owner) : 0;

	w->frame = field(words, layout->frame_previous);
	/* From 3.12, each call of the eval function has an entry frame among its locals. */
	return owner >= PYTHON_OWNER_C_STACK ? push_call_from_c(w, frame)
					     : push_frame(w, words, owner);
}

/* Starts the walk at a thread state, if it is the current thread's and is running Python code. A
 * state that was made for a thread yet to start has its creator's id, but no frame. */
static __always_inline bool start_at(struct python_walk *w, __u64 thread)
{
	const struct python_layout *layout = &w->process.layout;

	if (w->thread_pointer - read_word(thread + layout->thread_id) >= MAX_PTHREAD_SIZE)
		return false;
	__u64 top = read_word(thread + layout->thread_frame);

	w->frame = layout->minor == 11 || layout->minor == 12
			   ? read_word(top + layout->cframe_frame)
			   : top;
	w->cframe = 0;
	if (layout->minor == 11)
		enter_cframe(w, top);
	return w->frame;
}

/* The search is by thread, and not for whoever has the GIL, so that it also finds a thread that
 * released the GIL to run C code, or to block. */
__noinline int step_to_next_thread(void)
{
	struct python_walk *w = only_value(&walks);

	if (!w || (!w->thread && !w->interpreter))
		return STEP_FAILED;
	const struct python_layout *layout = &w->process.layout;

	if (!w->thread) {
		w->thread = read_word(w->interpreter + layout->interpreter_threads);
		w->interpreter = read_word(w->interpreter + layout->interpreter_next);
	}
	if (start_at(w, w->thread))
		return STEP_DONE;
	w->thread = read_word(w->thread + layout->thread_next);
	w->threads_passed++;
	return STEP_AGAIN;
}

#define REPEAT(times, call)                                                                     \
	({                                                                                      \
		int step_ = STEP_AGAIN;                                                         \
		_Pragma("nounroll") for (int i_ = 0; i_ < (times) && step_ == STEP_AGAIN; i_++) \
			step_ = (call);                                                         \
		step_;                                                                          \
	})

__noinline int step_to_callers(void)
{
	return REPEAT(BATCH, step_to_caller());
}

__noinline int step_to_next_threads(void)
{
	return REPEAT(2 * BATCH, step_to_next_thread());
}

__noinline int find_thread(__u32 tid)
{
	struct python_walk *w = only_value(&walks);
	const __u64 *known = bpf_map_lookup_elem(&threads, &tid);

	if (!w)
		return false;
	if (known && start_at(w, *known))
		return true;
	w->interpreter = read_word(w->process.runtime + w->process.layout.runtime_interpreters);
	w->thread = w->threads_passed = 0;
	if (REPEAT(MAX_THREADS / (2 * BATCH), step_to_next_threads()) != STEP_DONE)
		return false;
	if (w->threads_passed > 4)
		bpf_map_update_elem(&threads, &tid, &w->thread, BPF_ANY);
	return true;
}

__noinline int send_stack(__u32 tid)
{
	struct python_walk *w = only_value(&walks);

	if (!w)
		return 0;
	w->last_code = w->last_file = w->last_file_signature = w->window_end = 0;
	if (REPEAT(PYTHON_MAX_ENTRIES / BATCH + 1, step_to_callers()) != STEP_DONE)
		return bpf_map_delete_elem(&threads, &tid);
	__u64 count = at_most(w->message.count, PYTHON_MAX_ENTRIES);

	/* The recorder reads this ring whenever it reads the samples. */
	return bpf_ringbuf_output(&messages, &w->message,
				  sizeof w->message + count * sizeof *w->entries, BPF_RB_NO_WAKEUP);
}

static __always_inline __u64 thread_pointer_of(const struct task_struct *task)
{
	return bpf_core_field_exists(task->thread.fsbase) ? BPF_CORE_READ(task, thread.fsbase)
							  : BPF_CORE_READ(task, thread.uw.tp_value);
}

static __always_inline __u32 id_in_namespace(const struct task_struct *task, __u64 level)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	int id;

	bpf_probe_read_kernel(&id, sizeof id,
			      (const void *)pid + bpf_core_field_offset(pid->numbers) +
				      level * sizeof(struct upid));
	return id;
}

/* Gives the message the ids and the time by which the recorder finds its sample. */
static __always_inline void address_message(struct python_stack_message *message, const void *ctx,
					    const struct task_struct *task)
{
	struct overflow_context overflow;

	bpf_probe_read_kernel(&overflow, sizeof overflow, ctx);
	const struct perf_event *event = overflow.event;
	const struct perf_sample_data *data = overflow.data;
	__u64 level = BPF_CORE_READ(event, ns, level);

	message->pid = id_in_namespace(BPF_CORE_READ(task, group_leader), level);
	message->tid = id_in_namespace(task, level);
	message->has_sample_time = bpf_core_field_exists(data->sample_flags) &&
				   BPF_CORE_READ(data, sample_flags) & PERF_SAMPLE_TIME;
	message->time = message->has_sample_time ? BPF_CORE_READ(data, time) : bpf_ktime_get_ns();
}

SEC("perf_event")
int perfreel_python(void *ctx)
{
	const struct task_struct *task = (const void *)bpf_get_current_task();
	const struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct python_exec exec = { BPF_CORE_READ(mm, start_code), BPF_CORE_READ(mm, end_code),
				    BPF_CORE_READ(mm, start_stack) };
	const struct python_process *process = bpf_map_lookup_elem(&processes, &exec);
	struct python_walk *w = only_value(&walks);
	const __u64 *current_epoch = only_value(&epoch);
	__u32 tid = bpf_get_current_pid_tgid();

	if (!process || !w || !current_epoch)
		return KEEP_SAMPLE;
	w->process = *process;
	w->thread_pointer = thread_pointer_of(task);
	w->message = (struct python_stack_message){
		.type = PYTHON_MESSAGE_STACK,
		.exec = mix(mix(exec.start_code, exec.end_code), exec.start_stack),
		.minor = process->layout.minor,
	};
	w->salt = mix(w->message.exec, *current_epoch);
	if (find_thread(tid)) {
		address_message(&w->message, ctx, task);
		send_stack(tid);
	}
	return KEEP_SAMPLE;
}
