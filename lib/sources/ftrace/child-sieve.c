#include "sources/ftrace/child-sieve.h"

#include "sources/ftrace/page-sieve.h"

void child_sieve_init(struct child_sieve *sieve, struct task_watch *watch,
		      const struct pid_list *roots)
{
	static const struct {
		const char *event, *field;
	} handovers[ARRAY_SIZE(sieve->handovers)] = {
		{ "sched_switch", "next_pid" },
		{ "sched_waking", "pid" },
		{ "sched_wakeup", "pid" },
		{ "sched_wakeup_new", "pid" },
	};

	*sieve = (struct child_sieve){ watch, roots };
	for (size_t i = 0; i < ARRAY_SIZE(handovers); i++) {
		struct event_format format;
		auto_error struct error *err =
			load_event_format(watch->instance.tracing, watch->abi, &watch->arena,
					  "sched", handovers[i].event, &format);
		const struct event_field *pid =
			err ? NULL : event_format_field(&format, handovers[i].field);

		if (!pid)
			continue;
		sieve->handovers[sieve->handover_count].id = format.id;
		sieve->handovers[sieve->handover_count++].pid = pid;
	}
}

static bool is_followed(const struct child_sieve *sieve, const struct event_field *pid,
			const struct record *record)
{
	return task_table_is_within(&sieve->watch->table, field_value(pid, record, false),
				    sieve->roots);
}

static bool concerns_followed(const struct child_sieve *sieve, const struct record *record)
{
	/* All events have their common fields in the same place. */
	const struct task_event *any = &sieve->watch->birth;
	uint64_t id = field_bits(any->type, record, false);

	if (is_followed(sieve, any->current, record))
		return true;
	for (size_t i = 0; i < sieve->handover_count; i++)
		if (sieve->handovers[i].id == id)
			return is_followed(sieve, sieve->handovers[i].pid, record);
	return false;
}

struct sieve_pass {
	const struct child_sieve *sieve;
	bool has_caught_up;
	struct error *err;
};

/*
 * A thread's birth is in the side instance before its first event is anywhere, so one look
 * there, after these pages were read, settles them all. In doubt, an event stays.
 */
static bool keeps(void *context, const struct record *record)
{
	struct sieve_pass *pass = context;
	struct task_watch *watch = pass->sieve->watch;

	if (concerns_followed(pass->sieve, record))
		return true;
	if (pass->has_caught_up)
		return pass->err || watch->has_gaps;
	pass->has_caught_up = true;
	pass->err = task_watch_catch_up(watch);
	return pass->err || watch->has_gaps || concerns_followed(pass->sieve, record);
}

struct error *child_sieve_apply(const struct child_sieve *sieve, void *pages, size_t *size,
				uint32_t page_size, uint64_t *dropped)
{
	auto_free void *sieved = malloc(page_size);
	struct sieve_pass pass = { sieve };
	char *end = pages;

	if (!sieved)
		return error_nomem();
	pthread_mutex_lock(&sieve->watch->lock);
	for (size_t at = 0; at < *size; at += page_size)
		if (page_sieve((char *)pages + at, sieved, page_size, sieve->watch->abi, keeps,
			       &pass, dropped))
			end = mempcpy(end, sieved, page_size);
	pthread_mutex_unlock(&sieve->watch->lock);
	*size = end - (char *)pages;
	return pass.err;
}
