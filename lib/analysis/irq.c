// SPDX-License-Identifier: MIT
/*
 * Interrupts and softirqs. Each CPU has a short stack of the handlers that are under way: devices',
 * and the architecture's own. An exit closes the handler with its number, and any above it have
 * lost their exits. Softirqs do not nest, so one at most is open, in its task or on its CPU.
 */
#include "analysis/softirq-names.h"
#include "analysis/trackers.h"
#include "base/words.h"

enum interrupt_source {
	SOURCE_DEVICE,
	SOURCE_VECTOR,
	SOURCE_SOFTIRQ,
	SOURCE_NMI,
};

static uint64_t key_of(enum interrupt_source source, uint64_t what)
{
	return what << 2 | source;
}

static uint64_t number_key(enum interrupt_source source, const struct scan_event *event)
{
	return key_of(source, (uint32_t)event_int(event, IRQ_NUMBER));
}

/* Of the event's name, less "_entry" or "_exit". */
static int stem_len(const struct scan_event *event)
{
	const char *name = event->type->format->name;

	return (int)(strrchr(name, '_') - name);
}

static uint64_t vector_key(const struct scan_event *event)
{
	return key_of(SOURCE_VECTOR, map_hash_text(event->type->format->name, stem_len(event)));
}

static void name_device(const struct scan_event *event, struct buf *out)
{
	struct field_bytes name = event_text(event, IRQ_NAME);

	buf_printf(out, "irq %d %.*s", event_int(event, IRQ_NUMBER), (int)MIN(name.len, 256),
		   name.data);
}

static void name_vector(const struct scan_event *event, struct buf *out)
{
	buf_printf(out, "irq %.*s", stem_len(event), event->type->format->name);
}

static void name_softirq(const struct scan_event *event, struct buf *out)
{
	buf_puts(out, "softirq ");
	put_softirq_name(event_int(event, IRQ_NUMBER), out);
}

/* Whether @open is for another instance to close, so that this stream's event only repeats it. */
static bool is_another_instances(const struct open_interval *open,
				 const struct stream_state *stream)
{
	return open->start.coverage != &stream->coverage &&
	       stream->file->analysis->options.reads_every_instance;
}

static struct error *open_handler(enum interval_kind kind, struct open_interval *open,
				  const struct stream_state *stream, struct task *task)
{
	open->start = start_on_cpu(stream);
	open->id = ++stream->file->analysis->last_id;
	EMIT_BEGIN(stream, kind, .task = task, .name = open->name, .id = open->id);
	return NULL;
}

static struct error *close_handler(enum interval_kind kind, struct open_interval *open,
				   const struct stream_state *stream, struct task *task)
{
	struct interval interval;

	interval_end(&interval, kind, &open->start, stream);
	interval.task = task;
	interval.name = open->name;
	interval.id = open->id;
	open->start.coverage = NULL;
	return emit_end(stream->file, &interval);
}

struct error *irq_abandon(const struct stream_state *stream, uint32_t depth, uint32_t flags)
{
	struct cpu_state *cpu = stream->cpu;

	for (uint32_t i = depth; i < cpu->interrupt_depth; i++)
		TRY(abandon_interval(INTERVAL_IRQ, flags, &cpu->interrupts[i], NULL, stream));
	cpu->interrupt_depth = depth;
	return NULL;
}

/* The depth of the open handler that has @key, from 1; or 0. */
static uint32_t find_handler(const struct cpu_state *cpu, uint64_t key)
{
	uint32_t depth = cpu->interrupt_depth;

	while (depth && cpu->interrupts[depth - 1].key != key)
		depth--;
	return depth;
}

static struct error *enter_handler(const struct stream_state *stream, uint64_t key,
				   struct interned_name *name)
{
	struct cpu_state *cpu = stream->cpu;
	uint32_t again = find_handler(cpu, key);

	if (again && is_another_instances(&cpu->interrupts[again - 1], stream))
		return NULL;
	/* Handlers hardly nest, so these have had exits that were not recorded. */
	if (again || cpu->interrupt_depth == DEEPEST_INTERRUPT)
		TRY(irq_abandon(stream, again ? again - 1 : 0, INTERVAL_NO_END));

	struct open_interval *handler = &cpu->interrupts[cpu->interrupt_depth++];

	handler->name = name;
	handler->key = key;
	return open_handler(INTERVAL_IRQ, handler, stream, NULL);
}

static struct error *leave_handler(const struct stream_state *stream, uint64_t key)
{
	struct cpu_state *cpu = stream->cpu;
	uint32_t depth = find_handler(cpu, key);

	if (!depth || is_another_instances(&cpu->interrupts[depth - 1], stream))
		return NULL;
	if (unlikely(depth < cpu->interrupt_depth))
		TRY(irq_abandon(stream, depth, INTERVAL_NO_END));

	struct open_interval *handler = &cpu->interrupts[--cpu->interrupt_depth];

	if (depth == 1 && is_whole_since(handler->start.coverage, handler->start.ts))
		cpu->interrupt_time += stream->last_ts - handler->start.ts;
	return close_handler(INTERVAL_IRQ, handler, stream, NULL);
}

static always_inline struct error *
device_name(struct file_state *file, const struct scan_event *event, struct interned_name **out)
{
	struct field_bytes device = event_text(event, IRQ_NAME);
	/* Devices may share a line, so their names tell them apart. */
	uint64_t name_key = map_hash_text((const char *)device.data, device.len) * GOLDEN_RATIO +
			    (uint32_t)event_int(event, IRQ_NUMBER);

	return interned_names_get(&file->interrupt_names, key_of(SOURCE_DEVICE, name_key),
				  name_device, event, out);
}

static void name_nmi(const struct scan_event *event, struct buf *out)
{
	(void)event;
	buf_puts(out, "NMI");
}

struct error *irq_name_of_noise(struct file_state *file, const struct scan_event *event,
				struct interned_name **out)
{
	if (event->type->role == ROLE_IRQ_NOISE)
		return device_name(file, event, out);
	if (event->type->role == ROLE_NMI_NOISE)
		return interned_names_get(&file->interrupt_names, SOURCE_NMI, name_nmi, event, out);
	return interned_names_get(&file->interrupt_names, number_key(SOURCE_SOFTIRQ, event),
				  name_softirq, event, out);
}

const char *interrupt_bare_name(const struct interned_name *name)
{
	if (!has_prefix(name->text, "irq "))
		return name->text;

	const char *rest = name->text + strlen("irq ");
	size_t digits = strspn(rest, "-0123456789");

	return digits && rest[digits] == ' ' && rest[digits + 1] ? rest + digits + 1 : rest;
}

struct error *track_irq_entry(struct stream_state *stream, const struct scan_event *event)
{
	struct interned_name *name;

	TRY(device_name(stream->file, event, &name));
	return enter_handler(stream, number_key(SOURCE_DEVICE, event), name);
}

struct error *track_irq_exit(struct stream_state *stream, const struct scan_event *event)
{
	return leave_handler(stream, number_key(SOURCE_DEVICE, event));
}

struct error *track_vector_entry(struct stream_state *stream, const struct scan_event *event)
{
	uint64_t key = vector_key(event);
	struct interned_name *name;

	TRY(interned_names_get(&stream->file->interrupt_names, key, name_vector, event, &name));
	return enter_handler(stream, key, name);
}

struct error *track_vector_exit(struct stream_state *stream, const struct scan_event *event)
{
	return leave_handler(stream, vector_key(event));
}

/* *@task is NULL if softirqs go by CPU. */
static struct error *find_softirq(struct stream_state *stream, struct task **task,
				  struct open_interval **open)
{
	*task = NULL;
	*open = &stream->cpu->softirq;
	if (stream->file->analysis->options.softirqs_by_cpu)
		return NULL;
	TRY(task_of_event(stream, task));
	TRY(open_interval_prepare(&(*task)->softirq));
	*open = (*task)->softirq;
	return NULL;
}

struct error *track_softirq_entry(struct stream_state *stream, const struct scan_event *event)
{
	uint64_t key = number_key(SOURCE_SOFTIRQ, event);
	struct open_interval *open;
	struct task *task;

	TRY(find_softirq(stream, &task, &open));
	if (unlikely(open->start.coverage)) {
		if (!task && open->key == key && is_another_instances(open, stream))
			return NULL;
		TRY(abandon_interval(INTERVAL_SOFTIRQ, INTERVAL_NO_END, open, task, stream));
	}
	open->stream = stream;
	open->key = key;
	TRY(interned_names_get(&stream->file->interrupt_names, key, name_softirq, event,
			       &open->name));
	return open_handler(INTERVAL_SOFTIRQ, open, stream, task);
}

struct error *track_softirq_exit(struct stream_state *stream, const struct scan_event *event)
{
	struct open_interval *open;
	struct task *task;

	TRY(find_softirq(stream, &task, &open));
	if (!open->start.coverage || open->key != number_key(SOURCE_SOFTIRQ, event) ||
	    (!task && is_another_instances(open, stream)))
		return NULL;
	return close_handler(INTERVAL_SOFTIRQ, open, stream, task);
}
