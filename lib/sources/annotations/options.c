// SPDX-License-Identifier: MIT
/* The options of annotations and Python calls, and their source type. */
#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/program.h"
#include "session/workload.h"
#include "sources/types.h"

/* Events wait this long in the recorder's memory. */
#define LONGEST_MIN_DURATION (10 * NSEC_PER_SEC)

static struct error *ask_for_all(const char *text, void *field)
{
	struct annotation_config *config = field;

	(void)text;
	config->is_wanted = config->searches = true;
	return NULL;
}

static struct error *choose_hook(const char *text, void *field)
{
	struct python_config *python = field;

	python->has_chosen_hook = true;
	python->uses_trace_hook = !strcasecmp(text, "trace");
	if (python->uses_trace_hook || !strcasecmp(text, "profile"))
		return NULL;
	return error_new(ERR_USAGE, "'%s' is neither profile nor trace", text);
}

static struct error *add_patterns(const char *text, void *field)
{
	return python_add_patterns(field, text);
}

static struct error *parse_min_duration(const char *text, void *field)
{
	TRY(cli_microseconds.parse(text, field));
	return *(uint64_t *)field <= LONGEST_MIN_DURATION
		       ? NULL
		       : error_new(ERR_USAGE, "'%s' is more than 10s", text);
}

#define PYTHON(f) offsetof(struct annotation_config, python.f)
#define VALUE(function) CLI_ACTION(CLI_VALUE, function)

const struct cli_option annotation_options[] = {
	{ 0, "annotations", CLI_ACTION(CLI_NO_VALUE, ask_for_all), 0, NULL,
	  "record annotations, of running processes too", REMOTE_SAFE },
	{ 0, "python", &cli_flag, PYTHON(is_wanted), NULL,
	  "record Python calls: the command's, or with -P", REMOTE_TRUSTED | REMOTE_NEEDS_COMMAND },
	{ 0, "python-include", VALUE(add_patterns), PYTHON(included), "MODULES",
	  "only the calls in these modules", REMOTE_SAFE },
	{ 0, "python-exclude", VALUE(add_patterns), PYTHON(excluded), "MODULES",
	  "none in these modules", REMOTE_SAFE },
	{ 0, "python-depth", &cli_positive, PYTHON(depth), "N",
	  "only the outermost N levels of calls", REMOTE_SAFE },
	{ 0, "python-min-duration", VALUE(parse_min_duration), PYTHON(min_duration_ns), "TIME",
	  "only calls that take at least TIME (us)", REMOTE_SAFE },
	{ 0, "python-c-calls", &cli_flag, PYTHON(has_c_calls), NULL,
	  "calls of built-in functions too", REMOTE_SAFE },
	{ 0, "python-hook", VALUE(choose_hook), offsetof(struct annotation_config, python), "HOOK",
	  "before 3.12: profile, or trace if it runs a profiler", REMOTE_SAFE },
	{ 0 },
};

static bool is_bare_script(const char *program)
{
	char path[PATH_MAX];

	return !fnmatch("*.py", program, 0) && !access(program, F_OK) &&
	       program_search(program, path);
}

static struct error *check_python(const struct python_config *python, const char *program)
{
	if (!python->is_wanted &&
	    (python->has_chosen_hook || python->has_c_calls || python->included.len ||
	     python->excluded.len || python->depth || python->min_duration_ns))
		return error_new(ERR_USAGE, "the options of Python calls need --python");
	if (python->is_wanted && program && is_bare_script(program))
		return error_new(ERR_USAGE, "name the interpreter too, as in --python python3 %s",
				 program);
	if (python->uses_trace_hook && python->has_c_calls)
		return error_new(ERR_USAGE,
				 "Python does not tell --python-hook trace of calls to C; "
				 "leave that or --python-c-calls out");
	return NULL;
}

/* A clock that only ftrace can read says that the user wants no annotations. */
static bool annotates_unasked(const struct ftrace_config *ftrace, const char *program)
{
	char path[PATH_MAX];

	return program && ftrace_config_can_share_clock(ftrace) && !program_search(program, path) &&
	       program_has_annotations(path);
}

static bool names_process(const struct ftrace_config *ftrace)
{
	array_for_each(instance, &ftrace->instances)
		if (instance->pids.count)
			return true;
	return ftrace->top.pids.count;
}

static bool is_wanted(const struct source_configs *configs)
{
	return configs->annotations.is_wanted || configs->annotations.python.is_wanted;
}

static struct error *validate(struct source_configs *configs, const char *program)
{
	struct annotation_config *config = &configs->annotations;

	TRY(check_python(&config->python, program));
	if (config->python.is_wanted && !program && !names_process(&configs->ftrace))
		return error_new(ERR_USAGE,
				 "--python needs a command, or -P with a running Python 3.14");
	config->is_wanted = is_wanted(configs) || annotates_unasked(&configs->ftrace, program);
	return NULL;
}

/* Beside the program where it was built, or under its prefix. */
static struct error *find_hook_directory(char **directory)
{
	static const char *const places[] = { "python", "../lib/flyrec/python" };
	auto_free char *self = realpath("/proc/self/exe", NULL);
	char path[PATH_MAX];

	if (!self)
		return error_os(errno, "/proc/self/exe");

	const char *home = dirname(self);

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		snprintf(path, sizeof(path), "%s/%s/sitecustomize.py", home, places[i]);
		if (!access(path, R_OK) && (*directory = realpath(dirname(path), NULL)))
			return NULL;
	}
	return error_new(
		ERR_UNSUPPORTED,
		"--python: the hook's folder is neither %s/%s nor %s/%s; copy it there from "
		"where flyrec was built",
		home, places[0], home, places[1]);
}

static struct error *invite(struct source_configs *configs, const struct shared_request *shared)
{
	struct annotation_config *config = &configs->annotations;

	if (shared->only_workload && !shared->processes.list.count)
		config->searches = false;
	if (config->python.is_wanted) {
		config->searches |= shared->processes.list.count > 0;
		TRY(find_hook_directory(&config->python.directory));
	}
	return annotation_config_invite(config, &shared->clock);
}

static struct error *add(const struct source_configs *configs, struct session *session)
{
	struct source *source;

	TRY(annotation_source_create(&configs->annotations, &source));
	return session_add_source(session, source);
}

static void release(struct source_configs *configs)
{
	annotation_config_release(&configs->annotations);
}

const struct source_type annotation_source_type = { validate, is_wanted, invite, add, release };
