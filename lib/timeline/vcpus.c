// SPDX-License-Identifier: MIT
#include "timeline/vcpus.h"

#include "format/guest-option.h"

struct vcpu_search {
	struct trace *host;
	struct map candidates;
	struct map fields;	  /* by event id: those that hold a vCPU's id */
	struct pid_list *threads; /* by that id; 0 if none has been met */
	size_t found;
	int32_t other_thread; /* one that runs a vCPU, and is no candidate */
};

static void search_release(struct vcpu_search *search)
{
	map_release(&search->candidates);
	map_release(&search->fields);
}

/* Before Linux 5.10, kvm_exit has no such field. */
static struct error *add_field(struct vcpu_search *search, const char *event)
{
	const struct event_format *format =
		catalog_format_by_name(search->host->catalog, "kvm", event);
	const struct event_field *field = format ? event_format_field(format, "vcpu_id") : NULL;

	return field ? map_put(&search->fields, format->id, (void *)field) : NULL;
}

static struct error *note_event(struct vcpu_search *search, const struct record *record)
{
	struct common_fields common = trace_common_fields(search->host, record);
	const struct event_field *field = map_get(&search->fields, common.id);

	if (!field || !field_is_within(field, record))
		return NULL;
	if (!map_get(&search->candidates, common.pid)) {
		search->other_thread = common.pid;
		return NULL;
	}

	uint64_t id = field_bits(field, record, search->host->swap);

	if (id >= MAX_CPUS)
		return error_new(ERR_LIMIT, "thread %d runs vCPU %llu, and the limit is %u CPUs",
				 common.pid, (unsigned long long)id, MAX_CPUS);
	TRY(array_grow_to(search->threads, id + 1));

	int32_t *thread = &search->threads->items[id];

	if (*thread && *thread != common.pid)
		return error_new(
			ERR_USAGE,
			"both %d and %d run a vCPU %llu; list the threads of only one guest",
			*thread, common.pid, (unsigned long long)id);
	search->found += !*thread;
	*thread = common.pid;
	return NULL;
}

static struct error *read_events(struct vcpu_search *search, struct time_window *span)
{
	scoped(timeline) struct timeline *timeline = NULL;
	struct record record;

	*span = (struct time_window){ UINT64_MAX, 0 };
	TRY(timeline_create(&search->host, 1, &(struct timeline_options){ .window = ALL_TIME },
			    &timeline));
	while (timeline_next(timeline, &record)) {
		*span = (struct time_window){ MIN(span->from, record.ts),
					      MAX(span->to, record.ts) };
		TRY(note_event(search, &record));
	}
	return timeline_check(timeline);
}

/*
 * On x86 a vCPU's id is its APIC id, and those may have gaps that the guest's CPU numbers do not.
 * The gaps can be told from idle vCPUs only if every vCPU has run.
 */
static struct error *number_as_guest(struct pid_list *threads, size_t found, uint32_t cpus)
{
	size_t kept = 0;

	TRY(array_grow_to(threads, cpus));
	array_for_each(thread, threads)
		if (*thread || found < cpus)
			threads->items[kept++] = *thread ?: NO_VCPU_THREAD;
	threads->count = kept;
	return NULL;
}

struct error *vcpus_find(struct trace *host, const struct pid_list *candidates, uint32_t cpus,
			 struct pid_list *threads, struct time_window *span)
{
	__attribute__((cleanup(search_release))) struct vcpu_search search = { .host = host,
									       .threads = threads };

	array_for_each(pid, candidates)
		TRY(map_put(&search.candidates, *pid, pid));
	TRY(add_field(&search, "kvm_entry"));
	TRY(add_field(&search, "kvm_exit"));
	TRY(read_events(&search, span));
	if (search.found)
		return number_as_guest(threads, search.found, cpus);
	if (search.other_thread)
		return error_new(
			ERR_USAGE,
			"none of those threads runs a vCPU, as thread %d does; list all in /proc/PID/task of the guest's process",
			search.other_thread);
	return error_new(
		ERR_USAGE,
		"it has no kvm_entry or kvm_exit that names a vCPU; record the host with -e kvm");
}
