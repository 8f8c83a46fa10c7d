/* How late the timerlat tracer's timers were, which it measures itself. */
#include "output/summary/state.h"

enum {
	CONTEXT,
	LATENCY
};

static const char *name_context(const struct sighting *seen)
{
	static const char *const names[] = { "interrupt", "thread", "user thread" };
	uint32_t context = int_at(seen, CONTEXT);

	return summary_text(seen->machine->summary, "CPU %u %s", seen->cpu->number,
			    context < ARRAY_SIZE(names) ? names[context] : "other");
}

static struct error *read_sample(const struct sighting *seen)
{
	uint64_t key = (uint64_t)seen->cpu->number << 32 | (uint32_t)int_at(seen, CONTEXT);
	struct timing *timing;

	/* Its figures are in nanoseconds, whatever the clock. */
	if (!seen->is_selected || !seen->cpu->is_chosen || !seen->machine->summary->in_seconds)
		return NULL;
	TRY(timing_for(seen, TOPIC_TIMERS, key, name_context, &timing));
	return timing_add(timing, number_at(seen, LATENCY), seen->event.record.ts);
}

const struct event_rule timerlat_rules[] = {
	{ "ftrace", "timerlat", read_sample, { "context", "timer_latency" } },
	{ 0 },
};
