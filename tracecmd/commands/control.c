// SPDX-License-Identifier: MIT
#include "commands/control.h"

#include <errno.h>
#include <fcntl.h>

#include "base/quantity.h"
#include "cli/dialect.h"
#include "output/text-output.h"

#define READ_SIZE (64 * KiB)

static struct error *open_buffers(struct control *control, int access,
				  const struct buffer_choice *choice)
{
	TRY(buffers_open(&control->tracing, choice, &control->buffers));
	return access == W_OK ? buffers_spare_crash_logs(&control->buffers, choice) : NULL;
}

struct error *control_open(struct control *control, int access, const struct buffer_choice *choice)
{
	control->notifier = stderr_notifier(&control->verbosity);
	TRY(tracing_open_unjournaled(&control->tracing, &control->notifier, access));
	return choice ? open_buffers(control, access, choice) : NULL;
}

struct error *control_open_present(struct control *control, struct buffer_choice *choice)
{
	size_t named = choice->names.count;

	choice->top |= choice->all_instances && dialect()->all_includes_top;
	if (!dialect()->skips_missing_instances || !named)
		return control_open(control, W_OK, choice);
	TRY(control_open(control, W_OK, NULL));
	choice->names.count = 0;
	for (size_t i = 0; i < named; i++) {
		const char *name = choice->names.items[i];
		struct error *err = buffer_check_exists(&control->tracing, name);

		if (!err)
			choice->names.items[choice->names.count++] = name;
		warn_if_failed(&control->notifier, err);
	}
	/* An empty choice would mean the top buffer. */
	if (!choice->names.count && !choice->top && !choice->all_instances)
		return NULL;
	return open_buffers(control, W_OK, choice);
}

struct error *control_spare_killed(const struct control *control,
				   const struct buffer_choice *choice)
{
	array_for_each(instance, &control->buffers.list)
		if (!choice->all_instances &&
		    tracing_has_unsaved_events(&control->tracing, instance->name))
			return error_new(
				ERR_USAGE,
				"%s holds the events of a killed recording; save them with "
				"'flyrec extract -a', or add -a to discard them",
				buffer_title(instance->name).text);
	return NULL;
}

void control_close(struct control *control)
{
	buffers_close(&control->buffers);
	warn_if_failed(&control->notifier, tracing_close(&control->tracing));
}

void undo_killed_runs(const struct notifier *notifier)
{
	struct tracing tracing;

	/* Opening does the work. */
	error_free(tracing_open_unjournaled(&tracing, notifier, W_OK));
	error_free(tracing_close(&tracing));
}

struct error *control_print(struct buf *text)
{
	struct text_output output = text_output_to(STDOUT_FILENO);

	return text_output_flush(&output, text);
}

/* Keeps the start of an unfinished line, which may end inside a character. */
static struct error *print_whole_lines(struct buf *text)
{
	const char *last = memrchr(text->data, '\n', text->len);
	size_t len = text->len;

	if (!last && len < READ_SIZE)
		return NULL;

	size_t whole = last ? (size_t)(last + 1 - text->data) : len;

	text->len = whole;
	TRY(control_print(text));
	memmove(text->data, text->data + whole, len - whole);
	text->len = len - whole;
	return NULL;
}

struct error *control_print_file(const struct instance *instance, const char *file)
{
	auto_close int fd = openat(instance->dir, file, O_RDONLY | O_CLOEXEC);
	auto_buf struct buf text = { 0 };

	if (fd < 0) {
		int errnum = errno;
		struct error *err = error_os(errnum, "open %s", instance_path(instance, file).text);

		return errnum == EBUSY ? error_advise(err, "another program is reading it") : err;
	}
	for (char *room; (room = buf_reserve(&text, READ_SIZE));) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, READ_SIZE));
		int errnum = errno;

		if (got < 0)
			return error_os(errnum, "read %s", instance_path(instance, file).text);
		if (!got)
			break;
		buf_commit(&text, room + got);
		TRY(print_whole_lines(&text));
	}
	return control_print(&text);
}

struct error *control_refuse_operand(const char *text, void *args)
{
	(void)args;
	return error_new(ERR_USAGE,
			 "unexpected '%s'; this command takes only options, which --help lists",
			 text);
}

static struct error *parse_one_cpu(const char *text, void *field)
{
	int64_t cpu;

	if (*(int *)field != EVERY_CPU)
		return error_new(ERR_USAGE, "give one CPU, or none for all");
	TRY(parse_integer(text, 0, INT32_MAX, &cpu));
	*(int *)field = cpu;
	return NULL;
}

static struct error *parse_one_instance(const char *text, void *field)
{
	const struct buffer_choice *choice = field;

	if (choice->names.count)
		return error_new(ERR_USAGE, "this command takes one instance at a time");
	return cli_instance.parse(text, field);
}

const struct cli_type cli_one_cpu = { CLI_VALUE, parse_one_cpu };
const struct cli_type cli_one_instance = { CLI_VALUE, parse_one_instance };
