// SPDX-License-Identifier: MIT
/* The source of system counters: one event for each reading. */
#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "session/soft/buffer.h"
#include "session/soft/events.h"
#include "session/soft/polled-source.h"
#include "sources/system.h"
#include "sources/system/groups.h"

#define USUAL_INTERVAL (100 * NSEC_PER_MSEC)
#define BUFFER_SIZE (16 * MiB)
#define VALUE_AT SOFT_HEADER_SIZE
#define NAME_AT (VALUE_AT + sizeof(int64_t))

/* The string table's answers for one counter. */
struct counter_words {
	char name[48];
	uint64_t name_address, unit_address;
};

struct system_source {
	struct polled_source polled;
	const struct system_config *config;
	struct source_context context;
	struct soft_buffer *buffer;
	uint16_t id;

	struct proc_files groups[COUNTER_GROUP_COUNT];
	struct proc_files files;
	bool follows_processes, has_read_process;

	/* Of the readings being taken. */
	struct readings readings;
	struct buf name;
	/*
	 * Each turn has much the same counters in the same order, and finds the CPU's cache cold.
	 */
	ARRAY(struct counter_words) words;
	size_t place;
	uint64_t ts;
	pid_t pid;
};

static struct system_source *system_of(struct source *source)
{
	return container_of(source, struct system_source, polled.source);
}

static struct error *find_words(struct system_source *system, const char *name, const char *unit,
				const struct counter_words **out)
{
	if (system->place == system->words.count && !array_push(&system->words))
		return error_nomem();

	struct counter_words *words = &system->words.items[system->place++];

	*out = words;
	if (!strcmp(words->name, name))
		return NULL;
	words->name[0] = '\0';
	TRY(string_table_string(system->context.string_table, name, &words->name_address));
	TRY(string_table_string(system->context.string_table, unit, &words->unit_address));
	if (strlen(name) < sizeof(words->name))
		memcpy(words->name, name, strlen(name) + 1);
	return NULL;
}

static struct error *add_event(struct system_source *system, const char *name, int64_t value,
			       const char *unit)
{
	struct trace_abi abi = system->context.metadata->abi;
	char event[NAME_AT + 2 * sizeof(uint64_t)];
	const struct counter_words *words;

	TRY(find_words(system, name, unit, &words));
	soft_event_begin(event, system->id, system->pid);
	store_u64(event + VALUE_AT, value, false);
	soft_event_put_string(event + NAME_AT, words->name_address, abi);
	soft_event_put_string(event + NAME_AT + abi.long_size, words->unit_address, abi);
	soft_buffer_add(system->buffer, 0, system->ts, event, NAME_AT + 2 * (size_t)abi.long_size);
	return NULL;
}

static struct error *take(struct readings *readings, const char *group, const char *middle,
			  const char *last, int64_t value, const char *unit)
{
	struct system_source *system = container_of(readings, struct system_source, readings);
	const char *parts[] = { group, middle, last };

	system->name.len = 0;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (i && parts[i])
			buf_putc(&system->name, '.');
		if (parts[i])
			buf_puts(&system->name, parts[i]);
	}
	TRY(buf_check(&system->name));
	return add_event(system, buf_string(&system->name), value, unit);
}

/* A counter of the whole machine is shown as the timer's own event. */
static struct error *set_process(struct readings *readings, pid_t pid, const char *name)
{
	struct system_source *system = container_of(readings, struct system_source, readings);

	system->ts = shared_clock_now(&system->context.shared->clock);
	system->has_read_process |= pid != 0;
	system->pid =
		pid_map_event_id(system->context.pid_map, pid ? pid : system->polled.source.tid);
	return pid ? task_names_add(system->context.task_names,
				    (struct task_sighting){
					    system->pid, process_is_leader(pid) ? system->pid : 0,
					    system->ts, name })
		   : NULL;
}

static struct error *take_all(struct poller *poller, enum poll_cause cause)
{
	struct system_source *system = container_of(poller, struct system_source, polled.poller);
	const struct shared_clock *clock = &system->context.shared->clock;

	system->place = 0;
	for (size_t i = 0; i < COUNTER_GROUP_COUNT; i++) {
		/* Until its exec, the command is a copy of the recorder. */
		if (i == GROUP_OF_PROCESSES && cause == POLL_FIRST && system->context.workload)
			continue;
		/* A disk that was first used in the last second. */
		if (cause == POLL_LAST && counter_groups[i].is_used &&
		    system->groups[i].next_survey)
			TRY(proc_files_open(&system->groups[i], &counter_groups[i]));
		system->ts = shared_clock_now(clock);
		TRY(proc_files_take(&system->groups[i], &counter_groups[i], &system->readings));
	}
	array_for_each(file, &system->files.list) {
		int64_t value;

		system->ts = shared_clock_now(clock);
		if (!proc_file_follow_path(file)) {
			file->misses++;
			continue;
		}
		TRY(proc_file_read(&system->files, file));
		/* It may be between a truncation and a write. */
		if (text_is_number(buf_string(&system->files.text), &value))
			TRY(add_event(system, file->label, value, ""));
		else
			file->misses++;
	}
	return NULL;
}

static struct error *choose_processes(struct system_source *system, struct proc_files *proc_files)
{
	const struct source_context *context = &system->context;

	proc_files->follows_children = context->shared->follows_children;
	array_for_each(pid, &context->shared->processes.list)
		TRY(pid_list_add(&proc_files->processes, *pid));
	if (context->workload &&
	    (context->shared->only_workload || !proc_files->processes.list.count))
		TRY(pid_list_add(&proc_files->processes, context->workload));
	system->follows_processes = proc_files->processes.list.count;
	if (proc_files->follows_children && access("/proc/thread-self/children", F_OK))
		notify(context->notifier, NOTICE_WARNING,
		       "--sys proc leaves children out: the kernel lacks CONFIG_PROC_CHILDREN");
	return NULL;
}

static struct error *open_group(struct system_source *system, size_t index, bool *has_any)
{
	const struct counter_group *group = &counter_groups[index];
	struct proc_files *proc_files = &system->groups[index];
	bool is_of_processes = index == GROUP_OF_PROCESSES;

	TRY(is_of_processes ? choose_processes(system, proc_files)
			    : proc_files_open(proc_files, group));
	if (proc_files->list.count || group->is_used || proc_files->processes.list.count)
		*has_any = true;
	else
		notify(system->context.notifier, NOTICE_WARNING, "--sys %s is left out: %s",
		       group->name,
		       is_of_processes ? "there is no command, and no -P" : group->lack);
	return NULL;
}

static struct error *open_file(struct system_source *system, const struct system_file *file)
{
	struct proc_files *files = &system->files;
	struct error *err = proc_files_add(files, file->path, file->name);
	int64_t value;

	if (err && error_errno(err) == ENOENT) {
		warn_if_failed(system->context.notifier,
			       error_wrap(err, "--sys-file %s is left out", file->name));
		return NULL;
	}
	TRY(error_wrap(err, "--sys-file %s", file->name));

	struct proc_file *proc_file = &files->list.items[files->list.count - 1];

	proc_file->path = file->path;
	TRY(proc_file_read(files, proc_file));
	if (proc_file->errnum)
		return error_os(proc_file->errnum, "--sys-file %s: cannot poll %s", file->name,
				file->path);
	/* The command may be about to write it. */
	if (text_is_number(buf_string(&files->text), &value) || !files->text.len)
		return NULL;
	return error_new(ERR_USAGE, "--sys-file %s: %s holds '%.*s', not one whole number",
			 file->name, file->path, (int)MIN(strcspn(files->text.data, "\n"), 40),
			 files->text.data);
}

static struct error *describe(struct system_source *system)
{
	struct metadata *metadata = system->context.metadata;
	uint32_t pointer = metadata->abi.long_size;
	const struct soft_field fields[] = {
		{ "s64", "value", VALUE_AT, sizeof(int64_t), true },
		{ SOFT_STRING, "name", NAME_AT, pointer },
		{ SOFT_STRING, "unit", NAME_AT + pointer, pointer },
		{ 0 },
	};
	const struct soft_format format = { "flyrec", "sys_counter", fields,
					    "\"%s=%lld %s\", REC->name, REC->value, REC->unit" };

	return soft_format_add(metadata, &format, &system->id);
}

static struct error *system_setup(struct source *source, const struct source_context *context)
{
	static const struct soft_buffer_config buffer = { "sys", 1, BUFFER_SIZE };
	struct system_source *system = system_of(source);
	const struct system_config *config = system->config;
	bool has_any = false;

	system->context = *context;
	for (size_t i = 0; i < COUNTER_GROUP_COUNT; i++)
		if (config->groups >> i & 1)
			TRY(open_group(system, i, &has_any));
	array_for_each(file, &config->files)
		TRY(open_file(system, file));
	/* Other sources may still have something to record; if none has, the session says so. */
	if (!has_any && !system->files.list.count)
		return NULL;
	TRY(describe(system));
	TRY(polled_source_open_buffer(&system->polled, &buffer, context, &system->buffer));
	return polled_source_create_thread(&system->polled, "flyrec-sys", context, &system->pid);
}

static struct error *system_start(struct source *source)
{
	if (system_of(source)->buffer)
		poller_start(&system_of(source)->polled.poller);
	return NULL;
}

static struct error *system_stop(struct source *source)
{
	struct system_source *system = system_of(source);

	if (!system->buffer)
		return NULL;
	TRY(error_wrap(poller_stop(&system->polled.poller), "system counters"));
	array_for_each(file, &system->files.list)
		if (file->misses)
			notify(system->context.notifier, NOTICE_WARNING,
			       "--sys-file %s held no number at %" PRIu64 " of its readings",
			       file->label, file->misses);
	if (system->follows_processes && !system->has_read_process)
		notify(system->context.notifier, NOTICE_WARNING,
		       "--sys proc: the command ended before its first reading; try a --sys-interval below %s",
		       describe_time(system->polled.poller.interval_ns).text);
	if (system->groups[GROUP_OF_PROCESSES].has_too_many)
		notify(system->context.notifier, NOTICE_WARNING,
		       "--sys proc followed only %d processes at a time", MOST_POLLED_PROCESSES);
	if (system->polled.poller.missed)
		notify(system->context.notifier, NOTICE_WARNING,
		       "the system counters were read too late for %" PRIu64
		       " of their turns; a --sys-interval above %s, or -r 50, would help",
		       system->polled.poller.missed,
		       describe_time(system->polled.poller.interval_ns).text);
	return NULL;
}

static struct error *system_destroy(struct source *source)
{
	struct system_source *system = system_of(source);

	polled_source_close(&system->polled);
	for (size_t i = 0; i < COUNTER_GROUP_COUNT; i++)
		proc_files_close(&system->groups[i]);
	proc_files_close(&system->files);
	buf_release(&system->name);
	free(system->words.items);
	free(system);
	return NULL;
}

static const struct source_ops system_ops = {
	.setup = system_setup,
	.start = system_start,
	.poll_triggers = polled_source_poll_triggers,
	.stop = system_stop,
	.destroy = system_destroy,
};

struct error *system_source_create(const struct system_config *config, struct source **out)
{
	struct system_source *system = malloc(sizeof(*system));

	if (!system)
		return error_nomem();
	*system = (struct system_source){
		.polled.source.ops = &system_ops,
		.config = config,
		.polled.poller = { take_all,
				   config->interval_ns ? config->interval_ns : USUAL_INTERVAL, -1 },
		.readings = { take, set_process },
	};
	*out = &system->polled.source;
	return NULL;
}
