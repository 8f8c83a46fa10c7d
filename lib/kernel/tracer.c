// SPDX-License-Identifier: MIT
#include "kernel/tracer.h"

#include <errno.h>
#include <sys/utsname.h>
#include <tracefs.h>

#include "base/directory.h"
#include "base/io.h"
#include "base/lines.h"
#include "base/nearest.h"
#include "base/words.h"
#include "kernel/buffer-list.h"
#include "kernel/setting.h"

bool tracer_is_latency(const char *name)
{
	return words_have("wakeup wakeup_rt wakeup_dl irqsoff preemptoff preemptirqsoff", name);
}

bool tracer_measures_noise(const char *name)
{
	return words_have("timerlat osnoise hwlat", name);
}

bool tracer_traces_functions(const char *name)
{
	return !strcmp(name, "function") || !strcmp(name, "function_graph") ||
	       tracer_is_latency(name);
}

struct error *tracer_check(const struct instance *instance, const char *name)
{
	struct error *err =
		setting_check_choice(instance->dir, "available_tracers", FEATURE_TRACER, name);

	if (!err || !*instance->name || !tracefs_tracer_available(instance->tracing->path, name))
		return err;
	error_free(err);
	err = error_new(ERR_UNSUPPORTED,
			"this kernel runs the tracer %s only in the top buffer, not in an instance",
			name);
	return feature_advise(err, FEATURE_TRACER_IN_INSTANCE, name);
}

struct error *tracer_set(struct instance *instance, const char *name)
{
	TRY(instance_expand(instance));
	/* These zero it. */
	if ((tracer_is_latency(name) || tracer_measures_noise(name)) &&
	    setting_exists(instance->dir, "tracing_max_latency"))
		TRY(instance_save(instance, "tracing_max_latency"));
	/* In an instance of ours too: it must stop before the settings that it shares go back. */
	TRY(journal_save(instance->tracing->journal,
			 instance_path(instance, "current_tracer").text));

	struct error *err = setting_write(instance->dir, "current_tracer", name);

	if (err && error_errno(err) == EBUSY)
		err = error_advise(err, "another program is reading this buffer, or is using that "
					"tracer elsewhere");
	return error_wrap(err, "tracer %s", name);
}

struct error *tracer_find_running(const struct tracing *tracing, const char *names,
				  const char *except, struct buf *found)
{
	auto_string_list struct string_list buffers = { 0 };
	auto_buf struct buf tracer = { 0 };

	found->len = 0;
	TRY(buffer_list_all(&buffers));
	array_for_each(name, &buffers.names) {
		struct short_text file = buffer_path(*name, "current_tracer");
		/* An instance may go at any time. */
		auto_error struct error *err = setting_read(tracing->dir, file.text, &tracer);

		if (err || (except && !strcmp(*name, except)) || !strcmp(tracer.data, "nop") ||
		    (names && !words_have(names, tracer.data)))
			continue;
		if (buffer_is_held(tracing, *name))
			buf_printf(found, "%s runs %s", buffer_holder(tracing, *name).text,
				   tracer.data);
		else
			buf_printf(found, "%s runs in %s", tracer.data, buffer_title(*name).text);
		break;
	}
	return buf_check(found);
}

/* Nothing in tracefs shows it. Where it was backported, treating them as shared is still safe. */
bool function_options_are_per_buffer(void)
{
	struct utsname system;

	return !uname(&system) && strverscmp(system.release, "6.19") >= 0;
}

static bool option_exists(const struct instance *instance, const char *name)
{
	struct short_text file = strf("options/%s", name);

	if (!*name || *name == '.' || strchr(name, '/'))
		return false;
	return setting_exists(instance->dir, file.text) ||
	       setting_exists(instance->tracing->dir, file.text);
}

static struct error *explain_option(const struct instance *instance, const char *word)
{
	auto_string_list struct string_list options = { 0 };
	struct nearest nearest = { .typed = strncmp(word, "no", 2) ? word : word + 2 };

	TRY(directory_list(instance->tracing->dir, "options", "*", &options));
	array_for_each(name, &options.names)
		nearest_offer(&nearest, *name);

	struct error *err = error_new(ERR_USAGE, "this kernel has no trace option '%s'", word);

	if (feature_needs(FEATURE_OPTION, nearest.typed))
		return feature_advise(err, FEATURE_OPTION, nearest.typed);
	if (!nearest.count)
		return error_advise(err, "tracefs lists them in options/");
	return nearest_advise(&nearest, err);
}

/* Under nop, trace_options lists the buffer's own options and no real tracer's. */
static struct error *is_buffer_option(const struct instance *instance, const char *name, bool *is)
{
	auto_buf struct buf text = { 0 };

	TRY(read_file(instance->dir, "trace_options", &text));

	struct lines lines = lines_of(&text);

	*is = false;
	for (const char *line; (line = lines_next(&lines));)
		*is |= !strcmp(line, name) || (!strncmp(line, "no", 2) && !strcmp(line + 2, name));
	return buf_check(&text);
}

struct error *trace_option_find(const struct instance *instance, const char *word,
				struct trace_option_request *out)
{
	bool clears = !option_exists(instance, word) && !strncmp(word, "no", 2);
	const char *name = clears ? word + 2 : word;
	bool is_own;

	if (!option_exists(instance, name))
		return explain_option(instance, word);
	TRY(is_buffer_option(instance, name, &is_own));
	if (has_prefix(name, "func") || !strcmp(name, "sleep-time"))
		is_own |= function_options_are_per_buffer();
	out->file = strf("options/%s", name);
	out->value = clears ? "0" : "1";
	out->is_machine_wide = !is_own || !setting_exists(instance->dir, out->file.text);
	return NULL;
}
