/* Time in interrupt handlers: devices', the architecture's own, and softirqs. */
#include "output/summary/state.h"

enum source {
	SOURCE_DEVICE,
	SOURCE_VECTOR,
	SOURCE_SOFTIRQ,
};

enum {
	NUMBER,
	NAME
};

static uint64_t key_of(enum source source, uint64_t what)
{
	return what << 2 | source;
}

static const char *name_device(const struct sighting *seen)
{
	struct field_bytes name = text_at(seen, NAME);

	return summary_text(seen->machine->summary, "irq %d %.*s", int_at(seen, NUMBER),
			    (int)MIN(name.len, 256), name.data);
}

static int stem_len(const struct sighting *seen)
{
	const char *name = seen->kind->format->name;

	return (int)(strrchr(name, '_') - name);
}

static const char *name_vector(const struct sighting *seen)
{
	return summary_text(seen->machine->summary, "irq %.*s", stem_len(seen),
			    seen->kind->format->name);
}

static const char *name_softirq(const struct sighting *seen)
{
	static const char *const names[] = { "HI",	 "TIMER",   "NET_TX", "NET_RX",	 "BLOCK",
					     "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU" };
	uint32_t number = int_at(seen, NUMBER);

	if (number < ARRAY_SIZE(names))
		return summary_text(seen->machine->summary, "softirq %s", names[number]);
	return summary_text(seen->machine->summary, "softirq %u", number);
}

static struct error *close_opening(struct opening *opening, const struct sighting *seen)
{
	uint64_t now = seen->event.record.ts;
	bool counts = interval_counts(&opening->start, seen);

	opening->start.coverage = NULL;
	return counts ? timing_add(opening->timing, now - opening->start.ts, now) : NULL;
}

/* The depth of the open handler that @identity names, from 1; or 0. */
static uint32_t find_handler(const struct cpu *cpu, uint64_t identity)
{
	uint32_t depth = cpu->interrupt_depth;

	while (depth && cpu->interrupts[depth - 1].identity != identity)
		depth--;
	return depth;
}

static struct error *enter_handler(const struct sighting *seen, uint64_t identity, uint64_t key,
				   timing_namer *namer)
{
	struct cpu *cpu = seen->cpu;
	uint32_t again = find_handler(cpu, identity);
	struct timing *timing;

	TRY(timing_for(seen, TOPIC_INTERRUPTS, key, namer, &timing));
	/* Handlers hardly nest, so these have had exits that were not recorded. */
	if (again || cpu->interrupt_depth == DEEPEST_INTERRUPT)
		cpu->interrupt_depth = again ? again - 1 : 0;
	cpu->interrupts[cpu->interrupt_depth++] =
		(struct opening){ moment_on_cpu(seen), timing, identity };
	return NULL;
}

static struct error *leave_handler(const struct sighting *seen, uint64_t identity)
{
	struct cpu *cpu = seen->cpu;
	uint32_t depth = find_handler(cpu, identity);

	if (!depth)
		return NULL;

	struct opening *handler = &cpu->interrupts[cpu->interrupt_depth = depth - 1];

	if (depth == 1 && is_whole_since(handler->start.coverage, handler->start.ts))
		cpu->interrupt_time += seen->event.record.ts - handler->start.ts;
	return close_opening(handler, seen);
}

/* Devices may share a line, so their names tell them apart. */
static struct error *read_device_entry(const struct sighting *seen)
{
	struct field_bytes name = text_at(seen, NAME);
	uint32_t line = int_at(seen, NUMBER);
	uint64_t hash = map_hash_text((const char *)name.data, name.len);

	return enter_handler(seen, key_of(SOURCE_DEVICE, line),
			     key_of(SOURCE_DEVICE, hash * GOLDEN_RATIO + line), name_device);
}

static struct error *read_device_exit(const struct sighting *seen)
{
	return leave_handler(seen, key_of(SOURCE_DEVICE, (uint32_t)int_at(seen, NUMBER)));
}

static uint64_t vector_key(const struct sighting *seen)
{
	return key_of(SOURCE_VECTOR, map_hash_text(seen->kind->format->name, stem_len(seen)));
}

static struct error *read_vector_entry(const struct sighting *seen)
{
	uint64_t key = vector_key(seen);

	return enter_handler(seen, key, key, name_vector);
}

static struct error *read_vector_exit(const struct sighting *seen)
{
	return leave_handler(seen, vector_key(seen));
}

/* A real-time kernel preempts softirqs, so each belongs to the task that runs it. */
static struct error *read_softirq_entry(const struct sighting *seen)
{
	uint64_t key = key_of(SOURCE_SOFTIRQ, (uint32_t)int_at(seen, NUMBER));
	struct timing *timing;
	struct task *task;

	TRY(task_of(seen, seen->pid, &task));
	TRY(timing_for(seen, TOPIC_INTERRUPTS, key, name_softirq, &timing));
	task->softirq = (struct opening){ moment_on_cpu(seen), timing, key };
	return NULL;
}

static struct error *read_softirq_exit(const struct sighting *seen)
{
	struct task *task;

	TRY(task_of(seen, seen->pid, &task));
	if (task->softirq.identity != key_of(SOURCE_SOFTIRQ, (uint32_t)int_at(seen, NUMBER)))
		return NULL;
	return close_opening(&task->softirq, seen);
}

const struct event_rule interrupt_rules[] = {
	{ "irq", "irq_handler_entry", read_device_entry, { "irq", "name" } },
	{ "irq", "irq_handler_exit", read_device_exit, { "irq" } },
	{ "irq", "softirq_entry", read_softirq_entry, { "vec" } },
	{ "irq", "softirq_exit", read_softirq_exit, { "vec" } },
	{ "irq_vectors", "*_entry", read_vector_entry },
	{ "irq_vectors", "*_exit", read_vector_exit },
	{ "ipi", "ipi_entry", read_vector_entry },
	{ "ipi", "ipi_exit", read_vector_exit },
	{ 0 },
};
