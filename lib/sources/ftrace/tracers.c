/* Function filters, trace options, and the settings that the machine has only one of. */
#include <errno.h>
#include <fcntl.h>

#include "kernel/functions.h"
#include "kernel/setting.h"
#include "kernel/tracer.h"
#include "sources/ftrace/internal.h"

#define FUNCTION_STACKS "options/func_stack_trace"

static bool uses_tracer(const struct ftrace_source *ftrace, const char *name)
{
	array_for_each(buffer, &ftrace->buffers)
		if (buffer->config->tracer && !strcmp(buffer->config->tracer, name))
			return true;
	return false;
}

/* For a setting that steers the tracers of every buffer. Call it before ours are set. */
static struct error *share_with_tracers(struct ftrace_source *ftrace, const char *file,
					const char *value)
{
	struct tracing *tracing = &ftrace->tracing;
	auto_buf struct buf other = { 0 };

	if (!setting_is(tracing->dir, file, value))
		TRY(tracer_find_running(tracing, &other));
	if (other.len)
		return error_new(ERR_USAGE,
				 "the machine has only one %s, and a change would disturb the "
				 "tracer that runs in %s; stop that one first",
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
			short_path("%s, which would have to change,", basename(file)).text);
	return share_with_tracers(ftrace, file, value);
}

static struct error *set_graph_functions(struct ftrace_source *ftrace)
{
	const struct ftrace_words *functions = &ftrace->config->graph_functions;
	auto_buf struct buf lines = { 0 };

	if (!functions->list.count)
		return need_default(ftrace, "set_graph_function", "");
	array_for_each(function, &functions->list)
		buf_printf(&lines, "%s%s", lines.len ? "\n" : "", *function);
	TRY(buf_check(&lines));

	struct error *err = share_with_tracers(ftrace, "set_graph_function", buf_string(&lines));

	array_for_each(function, &functions->list)
		if (err && error_errno(err) == EINVAL)
			err = error_first(functions_check(&ftrace->tracing, *function), err);
	return error_wrap(err, "-g");
}

static struct error *set_graph_settings(struct ftrace_source *ftrace)
{
	uint32_t depth = ftrace->config->max_graph_depth;

	TRY(set_graph_functions(ftrace));
	TRY(need_default(ftrace, "set_graph_notrace", ""));
	if (!depth)
		return need_default(ftrace, "max_graph_depth", "0");
	return share_with_tracers(ftrace, "max_graph_depth", short_path("%u", depth).text);
}

static bool wants_function_stacks(const struct ftrace_source *ftrace)
{
	array_for_each(buffer, &ftrace->buffers)
		if (ftrace_words_have(&buffer->config->options, "func_stack_trace"))
			return true;
	return ftrace->config->function_stacks;
}

static void warn_of_idle_flags(const struct ftrace_source *ftrace)
{
	const struct ftrace_config *config = ftrace->config;
	const struct notifier *notifier = ftrace->context.notifier;

	if (!uses_tracer(ftrace, "function_graph") &&
	    (config->graph_functions.list.count || config->max_graph_depth))
		notify(notifier, NOTICE_WARNING,
		       "-g and --max-graph-depth have no effect without -p function_graph");
	if (!uses_tracer(ftrace, "function") && config->function_stacks)
		notify(notifier, NOTICE_WARNING, "--func-stack has no effect without -p function");
}

struct error *ftrace_set_machine_wide(struct ftrace_source *ftrace)
{
	const struct ftrace_config *config = ftrace->config;
	struct journal *journal = ftrace->tracing.journal;
	bool has_function = uses_tracer(ftrace, "function");
	bool has_graph = uses_tracer(ftrace, "function_graph");

	warn_of_idle_flags(ftrace);
	if (config->cmdlines_size)
		TRY(error_wrap(journal_share(journal, "saved_cmdlines_size",
					     short_path("%u", config->cmdlines_size).text),
			       "--cmdlines-size %u", config->cmdlines_size));
	if (config->disable_ftrace && setting_exists(AT_FDCWD, FTRACE_ENABLED))
		TRY(error_wrap(journal_share(journal, FTRACE_ENABLED, "0"), "-D"));
	else if (has_function || has_graph)
		TRY(need_default(ftrace, FTRACE_ENABLED, "1"));
	if (has_function && !wants_function_stacks(ftrace))
		TRY(need_default(ftrace, FUNCTION_STACKS, "0"));
	return has_graph ? set_graph_settings(ftrace) : NULL;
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

	/* A hardened kernel refuses these files, so events alone must not need them. */
	if (!has_lists && !config->module) {
		if (!ftrace_buffer_traces_functions(config) ||
		    !setting_exists(buffer->instance.dir, "set_ftrace_filter"))
			return NULL;
	} else if (!ftrace_buffer_traces_functions(config) &&
		   !ftrace_buffer_mentions(config, ":")) {
		notify(ftrace->context.notifier, NOTICE_WARNING,
		       "-l, -n and --module have no effect without -p function or function_graph");
	}
	TRY(error_wrap(fill_list(ftrace, buffer, FUNCTIONS_TRACED, &config->functions), "-l"));
	TRY(error_wrap(fill_list(ftrace, buffer, FUNCTIONS_EXCLUDED, &config->excluded_functions),
		       "-n"));
	if (config->module && !has_lists)
		TRY(error_wrap(
			functions_add(&buffer->instance, FUNCTIONS_TRACED, "*", config->module),
			"--module"));
	return NULL;
}

static struct error *set_option(struct ftrace_source *ftrace, struct instance *instance,
				const char *word)
{
	struct trace_option_request option;

	TRY(trace_option_find(instance, word, &option));
	if (option.is_machine_wide && ftrace->config->is_private)
		return ftrace_not_private("it");
	if (option.is_machine_wide && setting_exists(ftrace->tracing.dir, option.file.text))
		TRY(share_with_tracers(ftrace, option.file.text, option.value));
	/* Where the kernel keeps a tracer's flags for each buffer, that left this one's alone. */
	return instance_set_if_present(instance, option.file.text, option.value);
}

struct error *ftrace_set_options(struct ftrace_source *ftrace, struct ftrace_buffer *buffer)
{
	const struct ftrace_config *config = ftrace->config;
	const char *tracer = buffer->config->tracer;
	struct instance *instance = &buffer->instance;

	if (config->no_function_trace)
		TRY(instance_set_if_present(instance, "options/function-trace", "0"));
	if (config->function_stacks && tracer && !strcmp(tracer, "function"))
		TRY(error_wrap(set_option(ftrace, instance, "func_stack_trace"), "--func-stack"));
	array_for_each(word, &buffer->config->options.list)
		TRY(error_wrap(set_option(ftrace, instance, *word), "-O %s", *word));
	return NULL;
}
