// SPDX-License-Identifier: MIT
/* Tracers, function filters, trace options, and the settings that the machine has only one of. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "kernel/buffer-list.h"
#include "kernel/functions.h"
#include "kernel/latency.h"
#include "kernel/setting.h"
#include "kernel/tracer.h"
#include "sources/ftrace/internal.h"

const char *ftrace_tracer_of(struct ftrace_buffer *buffer)
{
	return buffer->config->tracer ? buffer->config->tracer : buf_string(&buffer->old_tracer);
}

bool ftrace_uses_tracer(struct ftrace_source *ftrace, const char *name)
{
	array_for_each(buffer, &ftrace->buffers)
		if (!strcmp(ftrace_tracer_of(buffer), name))
			return true;
	return false;
}

static struct error *check_tracer(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	struct error *err = tracer_check(&buffer->instance, buffer->config->tracer);

	if (!err || error_kind(err) != ERR_UNSUPPORTED || buffer->config->name ||
	    ftrace->config->top_use != FTRACE_TOP_NEVER || ftrace->config->is_private)
		return err;
	return error_advise(err, "give the session the top buffer with --top");
}

struct error *ftrace_check_tracers(struct ftrace_source *ftrace)
{
	array_for_each(buffer, &ftrace->buffers)
		if (buffer->config->tracer)
			TRY(check_tracer(ftrace, buffer));
	TRY(ftrace_check_timings(ftrace));
	return ftrace_check_conflicts(ftrace);
}

static bool starts_tracer(const struct ftrace_source *ftrace, const char *name)
{
	array_for_each(buffer, &ftrace->buffers)
		if (buffer->config->tracer && !strcmp(buffer->config->tracer, name))
			return true;
	return false;
}

/* Call it before our own tracers are set. To change a running one is what `set` is for. */
struct error *ftrace_share(struct ftrace_source *ftrace, const char *tracer, const char *file,
			   const char *value)
{
	struct tracing *tracing = &ftrace->tracing;
	auto_buf struct buf other = { 0 };

	if (ftrace_is_recording(ftrace) && !setting_is(tracing->dir, file, value))
		TRY(tracer_find_running(tracing, tracer, NULL, &other));
	if (other.len)
		return error_new(
			ERR_USAGE,
			"the machine has only one %s, and %s, which a change would "
			"disturb; end that recording, or take the tracer off with 'flyrec reset'",
			basename(file), buf_string(&other));
	return journal_share(tracing->journal, file, value);
}

/* What was not asked for, but would spoil the recording if an earlier user left it otherwise. */
static struct error *need_default(struct ftrace_source *ftrace, const char *file, const char *value)
{
	int dir = ftrace->tracing.dir;

	if (!setting_exists(dir, file))
		return NULL;
	if (ftrace->config->is_private && !setting_is(dir, file, value))
		return ftrace_not_private(
			strf("%s, which would have to change,", basename(file)).text);
	return ftrace_share(ftrace, NULL, file, value);
}

static struct error *set_graph_functions(struct ftrace_source *ftrace)
{
	const struct ftrace_words *functions = &ftrace->config->graph_functions;
	auto_buf struct buf lines = { 0 };

	array_for_each(function, &functions->list)
		buf_add_line(&lines, *function);
	TRY(buf_check(&lines));

	struct error *err = ftrace_share(ftrace, NULL, "set_graph_function", buf_string(&lines));

	array_for_each(function, &functions->list)
		if (err && error_errno(err) == EINVAL)
			err = error_first(functions_check(&ftrace->tracing, *function), err);
	return error_wrap(err, "-g");
}

static struct error *set_graph_settings(struct ftrace_source *ftrace)
{
	const struct ftrace_config *config = ftrace->config;
	/* What `start` finds in these may have been put there for it. */
	bool needs_defaults = ftrace_needs_defaults(ftrace);
	uint64_t depth = config->max_graph_depth.value;

	if (config->graph_functions.list.count)
		TRY(set_graph_functions(ftrace));
	else if (needs_defaults)
		TRY(need_default(ftrace, "set_graph_function", ""));
	if (needs_defaults)
		TRY(need_default(ftrace, "set_graph_notrace", ""));
	if (depth)
		return ftrace_share(ftrace, NULL, "max_graph_depth", strf("%" PRIu64, depth).text);
	if (needs_defaults || config->max_graph_depth.is_given)
		return need_default(ftrace, "max_graph_depth", "0");
	return NULL;
}

/* One at a function's entry is made of ftrace's call there, and is silent without it. */
static bool has_kernel_probes(const struct ftrace_source *ftrace)
{
	array_for_each(event, &ftrace->probes.events)
		if (!event->request->probe->kind.is_user)
			return true;
	return false;
}

/* An earlier -d or -D must not stand in for one that is not given now. */
static bool wants_calls_in_worst_case(const struct ftrace_source *ftrace,
				      const struct ftrace_buffer *buffer)
{
	const struct ftrace_config *config = ftrace->config;
	const char *tracer = buffer->config->tracer;

	return tracer && tracer_is_latency(tracer) && config->purpose != FTRACE_SET &&
	       !config->no_function_trace && !config->disable_ftrace &&
	       !ftrace_words_have(&buffer->config->options, "nofunction-trace");
}

/* The two options are easily mixed up. */
static void warn_of_idle_arguments(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	bool is_graph = !strcmp(ftrace_tracer_of(buffer), "function_graph");
	const char *right = is_graph ? "funcgraph-args" : "func-args";
	const char *wrong = is_graph ? "func-args" : "funcgraph-args";

	if ((is_graph || !strcmp(ftrace_tracer_of(buffer), "function")) &&
	    ftrace_words_have(&buffer->config->options, wrong) &&
	    !ftrace_words_have(&buffer->config->options, right))
		notify(ftrace->context.notifier, NOTICE_WARNING,
		       "-O %s has no effect on %s; give -O %s", wrong, ftrace_tracer_of(buffer),
		       right);
}

static void warn_of_idle_flags(struct ftrace_source *ftrace)
{
	const struct ftrace_config *config = ftrace->config;
	const struct notifier *notifier = ftrace->context.notifier;

	if (!starts_tracer(ftrace, "function_graph") && config->purpose != FTRACE_SET &&
	    !config->continues && !config->has_profile_tracer &&
	    (config->graph_functions.list.count || config->max_graph_depth.value))
		notify(notifier, NOTICE_WARNING,
		       "-g and --max-graph-depth have no effect without -p function_graph");
	if (!ftrace_uses_tracer(ftrace, "function") && config->function_stacks)
		notify(notifier, NOTICE_WARNING, "--func-stack has no effect without -p function");
	array_for_each(buffer, &ftrace->buffers)
		warn_of_idle_arguments(ftrace, buffer);
}

static struct error *disable_ftrace(struct ftrace_source *ftrace)
{
	size_t mark = journal_mark(ftrace->tracing.journal);
	auto_error struct error *err =
		ftrace_share(ftrace, "function function_graph", FTRACE_ENABLED, "0");

	if (!err || error_errno(err) != EOPNOTSUPP)
		return error_wrap(take_ptr(&err), "-D");
	notify(ftrace->context.notifier, NOTICE_WARNING,
	       "this kernel no longer lets kernel.ftrace_enabled be cleared, so -D acts as -d");
	return journal_undo_since(ftrace->tracing.journal, mark);
}

/* Left on by an earlier user, it would take a stack trace in every function. */
static struct error *clear_function_stacks(struct ftrace_source *ftrace)
{
	if (!function_options_are_per_buffer())
		return ftrace_config_wants_function_stacks(ftrace->config)
			       ? NULL
			       : need_default(ftrace, FUNCTION_STACKS, "0");
	array_for_each(buffer, &ftrace->buffers)
		if (buffer->config->tracer && !strcmp(buffer->config->tracer, "function"))
			TRY(instance_set_if_present(&buffer->instance, FUNCTION_STACKS, "0"));
	return NULL;
}

struct error *ftrace_set_machine_wide(struct ftrace_source *ftrace)
{
	const struct ftrace_config *config = ftrace->config;
	struct journal *journal = ftrace->tracing.journal;
	bool has_function = starts_tracer(ftrace, "function");
	bool has_graph = starts_tracer(ftrace, "function_graph");
	bool needs_calls = has_function || has_graph || has_kernel_probes(ftrace);

	array_for_each(buffer, &ftrace->buffers)
		needs_calls |= wants_calls_in_worst_case(ftrace, buffer);
	warn_of_idle_flags(ftrace);
	if (config->cmdlines_size)
		TRY(error_wrap(journal_share(journal, "saved_cmdlines_size",
					     strf("%u", config->cmdlines_size).text),
			       "--cmdlines-size %u", config->cmdlines_size));
	if (config->disable_ftrace && setting_exists(AT_FDCWD, FTRACE_ENABLED))
		TRY(disable_ftrace(ftrace));
	else if (needs_calls)
		TRY(need_default(ftrace, FTRACE_ENABLED, "1"));
	if (has_function)
		TRY(clear_function_stacks(ftrace));
	if (has_graph || !ftrace_needs_defaults(ftrace))
		TRY(set_graph_settings(ftrace));
	return ftrace_set_timings(ftrace);
}

static struct error *fill_list(struct ftrace_source *ftrace, struct ftrace_buffer *buffer,
			       enum function_list list, const struct ftrace_words *patterns)
{
	TRY(functions_reset(&buffer->instance, list));
	array_for_each(pattern, &patterns->list) {
		if (function_is_command(*pattern))
			TRY(ftrace_foresee(ftrace, buffer, strchr(*pattern, ':') + 1));
		TRY(functions_add(&buffer->instance, list, *pattern, buffer->config->module));
	}
	return NULL;
}

struct error *ftrace_set_functions(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	const struct ftrace_buffer_config *config = buffer->config;
	bool has_lists = config->functions.list.count || config->excluded_functions.list.count;
	bool has_filter = config->functions.list.count || (config->module && !has_lists);
	/* A hardened kernel refuses these files, so events alone must not need them. */
	bool needs_defaults = ftrace_needs_defaults(ftrace) &&
			      ftrace_buffer_traces_functions(config) &&
			      setting_exists(buffer->instance.dir, "set_ftrace_filter");

	if ((has_lists || config->module) && ftrace->config->purpose != FTRACE_SET &&
	    !tracer_traces_functions(ftrace_tracer_of(buffer)) &&
	    !ftrace_buffer_mentions(config, ":"))
		notify(ftrace->context.notifier, NOTICE_WARNING,
		       "-l, -n and --module have no effect without -p function or function_graph");
	if (has_filter || needs_defaults)
		TRY(error_wrap(fill_list(ftrace, buffer, FUNCTIONS_TRACED, &config->functions),
			       "-l"));
	if (config->excluded_functions.list.count || needs_defaults)
		TRY(error_wrap(
			fill_list(ftrace, buffer, FUNCTIONS_EXCLUDED, &config->excluded_functions),
			"-n"));
	if (config->module && !has_lists)
		TRY(error_wrap(
			functions_add(&buffer->instance, FUNCTIONS_TRACED, "*", config->module),
			"--module"));
	return NULL;
}

/* `start` and `set` meet lists and tracers that were there before them. */
static struct error *check_function_stacks(const struct instance *instance)
{
	int dir = instance->tracing->dir;
	auto_string_list struct string_list buffers = { 0 };

	TRY(buffer_list_all(&buffers));
	array_for_each(name, &buffers.names) {
		bool counts =
			!strcmp(*name, instance->name) ||
			(!function_options_are_per_buffer() &&
			 setting_is(dir, buffer_path(*name, "current_tracer").text, "function"));

		if (counts && setting_is(dir, buffer_path(*name, "set_ftrace_filter").text, ""))
			return error_new(ERR_USAGE,
					 "a stack trace of every function would lock the machine "
					 "up; choose functions with -l for %s",
					 buffer_title(*name).text);
	}
	return NULL;
}

static struct error *set_option(struct ftrace_source *ftrace, struct instance *instance,
				const char *word)
{
	struct trace_option_request option;

	TRY(trace_option_find(instance, word, &option));
	if (!strcmp(word, "func_stack_trace") && !ftrace_needs_defaults(ftrace))
		TRY(check_function_stacks(instance));
	if (!strcmp(word, basename(PRINTK_OPTION)))
		TRY(ftrace_check_printk_move(ftrace));
	if (option.is_machine_wide && ftrace->config->is_private)
		return ftrace_not_private("it");
	if (option.is_machine_wide && setting_exists(ftrace->tracing.dir, option.file.text))
		TRY(ftrace_share(ftrace, NULL, option.file.text, option.value));
	/* If the kernel keeps it for each buffer after all, that left this one's alone. */
	return instance_set_if_present(instance, option.file.text, option.value);
}

struct error *ftrace_set_options(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	const struct ftrace_config *config = ftrace->config;
	struct instance *instance = &buffer->instance;

	TRY(ftrace_drop_inherited_layout(ftrace, buffer));
	TRY(ftrace_limit_syscall_data(ftrace, instance));
	if (config->no_function_trace)
		TRY(instance_set_if_present(instance, "options/function-trace", "0"));
	else if (wants_calls_in_worst_case(ftrace, buffer))
		TRY(instance_set_if_present(instance, "options/function-trace", "1"));
	if (config->function_stacks && !strcmp(ftrace_tracer_of(buffer), "function"))
		TRY(error_wrap(set_option(ftrace, instance, "func_stack_trace"), "--func-stack"));
	array_for_each(word, &buffer->config->options.list)
		TRY(error_wrap(set_option(ftrace, instance, *word), "-O %s", *word));
	return NULL;
}

struct error *ftrace_start_tracer(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	const char *tracer = buffer->config->tracer;

	if (!tracer || setting_is(buffer->instance.dir, "current_tracer", tracer))
		return NULL;
	TRY(tracer_set(&buffer->instance, tracer));
	if (tracer_is_latency(tracer) && ftrace->config->purpose != FTRACE_SET)
		return latency_hold(&buffer->instance);
	return NULL;
}
