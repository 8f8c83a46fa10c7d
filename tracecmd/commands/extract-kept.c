// SPDX-License-Identifier: MIT
#include "commands/extract-kept.h"

#include <errno.h>

#include "cli/messages.h"
#include "kernel/kept-events.h"

static bool chooses_top(const struct buffer_choice *choice)
{
	return choice->top || (!choice->all_instances && !choice->names.count);
}

static struct error *note_content(struct tracing *tracing, const char *name, bool *has_content)
{
	__attribute__((cleanup(instance_close))) struct instance instance = INSTANCE_CLOSED;
	bool has;

	TRY(instance_open(&instance, tracing, name));
	TRY(extract_has_content(&instance, &has));
	*has_content |= has;
	return NULL;
}

/* An instance that a killed recording had made is gone by now. */
static struct error *look_at_buffers(struct tracing *tracing, const struct buffer_choice *choice,
				     bool *has_content)
{
	struct buffer_choice unnamed = { .all_instances = choice->all_instances,
					 .top = chooses_top(choice) };
	auto_string_list struct string_list names = { 0 };

	if (unnamed.all_instances || unnamed.top)
		TRY(extract_list_buffers(tracing, &unnamed, &names));
	array_for_each(name, &choice->names)
		if (instance_exists(tracing, *name))
			TRY(string_list_add(&names, *name));
	*has_content = false;
	array_for_each(name, &names.names)
		TRY(note_content(tracing, *name, has_content));
	return NULL;
}

static bool has_chosen_buffer(const char *path, const struct buffer_choice *choice)
{
	scoped(trace_file) struct trace_file *file = NULL;
	auto_error struct error *err = trace_file_open(path, NULL, &file);

	if (err)
		return false;
	array_for_each(buffer, &file->buffers) {
		const char *name = buffer->info.name;

		if (*name ? buffer_is_named(choice, name) : chooses_top(choice))
			array_for_each(cpu, &buffer->cpus)
				if (cpu->extent.size)
					return true;
	}
	return false;
}

struct error *kept_choose(struct tracing *tracing, const struct extract_config *config,
			  struct kept_choice *out)
{
	const struct buffer_choice *choice = &config->buffers;
	auto_string_list struct string_list kept = { 0 };
	bool has_content;

	out->takes_buffers = true;
	TRY(kept_events_list(&kept));
	if (!kept.names.count || config->snapshot)
		return NULL;
	TRY(look_at_buffers(tracing, choice, &has_content));
	array_for_each(path, &kept.names)
		if (choice->all_instances || (!has_content && has_chosen_buffer(*path, choice)))
			TRY(string_list_add(&out->paths, *path));
	out->takes_buffers = has_content || !out->paths.names.count;
	return NULL;
}

/* For trace.dat, trace.killed-TIME-PID.dat. */
static void name_beside(const char *output, const char *kept, struct buf *path)
{
	size_t len = strlen(output), suffix = strlen(".dat");

	if (len > suffix && !strcmp(output + len - suffix, ".dat"))
		len -= suffix;
	buf_append(path, output, len);
	buf_printf(path, ".killed-%s", basename(kept));
}

static struct error *save_one(const char *kept, const struct rewrite_target *target, int fd,
			      bool is_quiet)
{
	scoped(trace_file) struct trace_file *file = NULL;
	auto_buf struct buf line = { 0 };

	TRY(trace_file_open(kept, NULL, &file));
	TRY(trace_file_convert(file, target));
	if (unlink(kept) && errno != ENOENT)
		return error_os(errno, "remove it");
	buf_printf(&line, "%s: %s", target->path, trace_file_cut_reason(file) ?: "saved");
	if (!is_quiet)
		print_line(fd, buf_string(&line));
	return NULL;
}

struct error *kept_save(const struct kept_choice *choice, const struct file_args *output,
			const struct notifier *notifier, int fd, bool is_quiet)
{
	bool is_name_free = !choice->takes_buffers;
	struct error *first = NULL;
	struct temp_watch watch;
	struct stat status;
	/* Nothing can be made beside /dev/null. */
	bool discards = !stat(output->path, &status) && S_ISCHR(status.st_mode);

	for (size_t i = choice->paths.names.count; i--; is_name_free = false) {
		const char *kept = choice->paths.names.items[i];
		bool takes_name = is_name_free || discards;
		auto_buf struct buf path = { 0 };

		if (takes_name)
			buf_puts(&path, output->path);
		else
			name_beside(output->path, kept, &path);

		struct rewrite_target target = {
			buf_string(&path), output->format, output->owner,
			notifier,	   &watch,	   .keeps_old = true
		};
		/* A name that the user did not choose is always told. */
		struct error *err =
			buf_check(&path) ?: save_one(kept, &target, fd, is_quiet && takes_name);

		first = error_first(first, error_advise(err, "the events are still in %s", kept));
	}
	return first;
}
