// SPDX-License-Identifier: MIT
/* Takes the survey of tasks that format/task-survey.h describes. */
#include <errno.h>
#include <fcntl.h>

#include "base/io.h"
#include "format/task-survey.h"
#include "sources/ftrace/internal.h"

struct survey {
	struct pid_map *pid_map;
	bool finds_32_bit; /* it is cleared if a task's width cannot be read */
	bool finds_pinned;
	bool has_unpinned;
	struct cpu_set cpus; /* that every buffer records */
	struct buf of_32_bit, pinned;
};

/*
 * The auxiliary vector starts with a small type and a value other than 0, each in one of the task's
 * words. Opening the program instead could wait for its file system. A kernel thread has none.
 */
static bool is_32_bit(struct survey *survey, pid_t pid)
{
	auto_close int fd = open(process_path(pid, "auxv").text, O_RDONLY | O_CLOEXEC);
	uint64_t first = 0;

	if ((fd < 0 || read(fd, &first, sizeof(first)) < 0) && errno != ENOENT && errno != ESRCH)
		survey->finds_32_bit = false;
	return first > UINT32_MAX;
}

static struct error *survey_process(struct survey *survey, pid_t pid)
{
	bool is_narrow = survey->finds_32_bit && is_32_bit(survey, pid);
	auto_pid_list struct pid_list tids = { 0 };

	if (is_narrow || survey->finds_pinned)
		TRY(process_list_threads(pid, &tids));
	array_for_each(tid, &tids.list) {
		struct cpu_set cpus = { 0 };
		bool is_pinned = survey->finds_pinned && process_read_affinity(*tid, &cpus) &&
				 cpu_set_is_within(&cpus, &survey->cpus);
		pid_t id = is_narrow || is_pinned ? pid_map_event_id(survey->pid_map, *tid) : 0;

		survey->has_unpinned |= !is_pinned;
		if (is_narrow && id < PID_LIMIT)
			buf_printf(&survey->of_32_bit, " %d", id);
		if (is_pinned && id < PID_LIMIT)
			buf_printf(&survey->pinned, " %d", id);
	}
	return NULL;
}

/* Only then is every exec seen, which tells that the survey no longer holds for a task. */
static bool records_every_syscall(const struct ftrace_source *ftrace,
				  const struct ftrace_buffer *buffer)
{
	int whole = 0;

	for (size_t i = 0; buffer->enabled && i < ftrace->events.events.count; i++)
		whole += buffer->enabled[i] && !buffer->filtered[i] &&
			 !strcmp(ftrace->events.events.items[i].system, "raw_syscalls");
	return whole == 2;
}

static void add_buffer(struct survey *survey, const struct ftrace_buffer_config *config)
{
	if (config->all_cpus || !cpu_set_count(&config->cpus))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(survey->cpus.words); i++)
		survey->cpus.words[i] = config->cpus.words[i] &
					(survey->finds_pinned ? survey->cpus.words[i] : UINT64_MAX);
	survey->finds_pinned = true;
}

static struct error *take_survey(struct ftrace_source *ftrace, struct survey *survey,
				 struct buf *text)
{
	auto_pid_list struct pid_list pids = { 0 };
	bool follows_all = false;

	array_for_each(buffer, &ftrace->buffers) {
		survey->finds_32_bit |= records_every_syscall(ftrace, buffer);
		add_buffer(survey, buffer->config);
		follows_all |= !buffer->followed.list.count;
	}
	/* A pid namespace hides some of the tasks that are recorded. */
	if (follows_all && !pids_are_the_kernels())
		survey->finds_32_bit = false;
	if (!survey->finds_32_bit && !survey->finds_pinned)
		return NULL;
	if (follows_all)
		TRY(process_list(&pids));
	array_for_each(buffer, &ftrace->buffers)
		for (size_t i = 0; !follows_all && i < buffer->followed.list.count; i++)
			TRY(pid_list_add(&pids, buffer->followed.list.items[i]));
	array_for_each(pid, &pids.list)
		TRY(survey_process(survey, *pid));
	if (survey->finds_32_bit)
		buf_printf(text, SURVEY_32_BIT "%s\n", buf_string(&survey->of_32_bit));
	if (survey->finds_pinned)
		buf_printf(text, SURVEY_PINNED "%s\n", buf_string(&survey->pinned));
	if (survey->finds_pinned && !survey->has_unpinned && !follows_all)
		buf_puts(text, SURVEY_ALL_PINNED "\n");
	return buf_check(&survey->of_32_bit) ?: buf_check(&survey->pinned);
}

struct error *ftrace_survey_tasks(struct ftrace_source *ftrace)
{
	struct survey survey = { ftrace->context.pid_map };
	auto_buf struct buf text = { 0 };
	struct error *err = take_survey(ftrace, &survey, &text);
	const char *string = buf_string(&text);

	buf_release(&survey.of_32_bit);
	buf_release(&survey.pinned);
	TRY(err);
	TRY(buf_check(&text));
	return *string ? metadata_add_text_option(ftrace->context.metadata, ID_TASK_SURVEY, string)
		       : NULL;
}
