// SPDX-License-Identifier: MIT
#include "format/task-survey.h"

#include "base/lines.h"
#include "base/quantity.h"
#include "format/file.h"

/* The most that kernel.pid_max can be. */
#define PID_COUNT (4 * 1024 * 1024)

struct error *task_survey_store_command_cpus(struct metadata *metadata, const struct cpu_set *cpus)
{
	auto_buf struct buf text = { 0 };
	const struct trace_option *survey = metadata_option(metadata, ID_TASK_SURVEY);

	if (!survey || !strstr(survey->data, SURVEY_PINNED) || !cpu_set_count(cpus))
		return NULL;
	buf_puts(&text, SURVEY_COMMAND_CPUS);
	for (uint32_t cpu = 0, count = 0; cpu < MAX_CPUS; cpu++)
		if (cpu_set_has(cpus, cpu))
			buf_printf(&text, "%c%u", count++ ? ',' : ' ', cpu);
	buf_putc(&text, '\n');

	const char *string = buf_string(&text);

	TRY(buf_check(&text));
	return metadata_add_text_option(metadata, ID_TASK_SURVEY, string);
}

static struct error *parse_pids(struct task_survey *survey, char *list, enum surveyed_trait trait)
{
	int64_t pid;

	for (const char *word; list && (word = strtok_r(NULL, " ", &list));) {
		TRY(parse_integer(word, 1, PID_COUNT - 1, &pid));
		if (!survey->traits && !(survey->traits = calloc(PID_COUNT, 1)))
			return error_nomem();
		survey->traits[pid] |= trait;
	}
	return NULL;
}

/* Unknown keys are for later versions. */
static struct error *parse_line(struct task_survey *survey, char *value)
{
	const char *key = strsep(&value, " ");

	survey->all_were_pinned |= !strcmp(key, SURVEY_ALL_PINNED);
	if (!strcmp(key, SURVEY_PINNED))
		return parse_pids(survey, value, SURVEYED_PINNED);
	if (!strcmp(key, SURVEY_32_BIT)) {
		survey->lists_all_32_bit = true;
		return parse_pids(survey, value, SURVEYED_32_BIT);
	}
	if (strcmp(key, SURVEY_COMMAND_CPUS) || !value || survey->command_cpus)
		return NULL;
	survey->command_cpus = calloc(1, sizeof(*survey->command_cpus));
	return survey->command_cpus ? cpu_set_parse(survey->command_cpus, value) : error_nomem();
}

/* A command that ended with other CPUs changed its affinity, perhaps by an unrecorded call. */
static void unpin_moved_command(struct task_survey *survey, const struct trace_file *file)
{
	array_for_each(buffer, &file->buffers) {
		if (!buffer->scope.cpus ||
		    cpu_set_is_within(survey->command_cpus, buffer->scope.cpus))
			continue;
		survey->all_were_pinned = false;
		task_survey_take(survey, file->recording.command_pid, SURVEYED_PINNED);
	}
}

struct error *task_survey_read(const struct trace_file *file, struct task_survey *out)
{
	auto_buf struct buf text = { 0 };
	struct error *err = NULL;

	*out = (struct task_survey){ 0 };
	array_for_each(option, &file->options)
		if (option->id == ID_TASK_SURVEY)
			buf_printf(&text, "%s\n", (const char *)option->data);
	if (!text.len)
		return buf_check(&text);

	struct lines lines = lines_of(&text);

	for (char *line; !err && (line = lines_next(&lines));)
		err = parse_line(out, line);
	err = err ?: buf_check(&text);
	if (err)
		task_survey_release(out);
	else if (out->command_cpus)
		unpin_moved_command(out, file);
	if (!err || error_kind(err) == ERR_NOMEM)
		return err;
	warn_if_failed(file->notifier,
		       error_wrap(err, "%s: its damaged survey of tasks is left out", file->path));
	return NULL;
}

void task_survey_release(struct task_survey *survey)
{
	free(survey->traits);
	free(survey->command_cpus);
	*survey = (struct task_survey){ 0 };
}

bool task_survey_take(struct task_survey *survey, int32_t pid, enum surveyed_trait trait)
{
	if (!survey->traits || (uint32_t)pid >= PID_COUNT || !(survey->traits[pid] & trait))
		return false;
	survey->traits[pid] &= ~trait;
	return true;
}
