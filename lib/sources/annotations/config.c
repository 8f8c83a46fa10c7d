// SPDX-License-Identifier: MIT
/* What the command is told, through its environment. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/random.h>

#include "annotate/socket.h"
#include "kernel/elf.h"
#include "sources/annotations.h"
#include "sources/annotations/timebase.h"

#define LIBRARY_NAME "libflyrec-annotate.so"
#define PRELOAD_NAME "flyrec-preload.so"

/* Another list's separators, a regular expression, or pasted quotes, spaces and dashes. */
static bool is_mistyped(const char *pattern)
{
	static const char *const pasted[] = { "\xe2\x80", "\xc2\xa0", "\xef\xbb\xbf", "\xef\xbc" };

	for (size_t i = 0; i < ARRAY_SIZE(pasted); i++)
		if (strstr(pattern, pasted[i]))
			return true;
	return strpbrk(pattern, ";:|'\"`\\(){}$+=") || strchr(".^", pattern[0]) ||
	       pattern[strlen(pattern) - 1] == '.';
}

struct error *python_add_patterns(struct buf *patterns, const char *list)
{
	auto_free char *copy = strdup(list);
	size_t before = patterns->len;
	char *rest = copy;

	if (!copy)
		return error_nomem();
	for (const char *pattern; (pattern = strtok_r(NULL, ", \t\r\n", &rest));) {
		const char *suffix = strrchr(pattern, '.');

		if (strchr(pattern, '/') ||
		    (suffix && !strcmp(suffix, ".py") && !access(pattern, F_OK)))
			return error_new(ERR_USAGE,
					 "'%s' is a file; name a module, as in app.db, or __main__ "
					 "for the script",
					 pattern);
		if (is_mistyped(pattern))
			return error_new(ERR_USAGE,
					 "'%s' is no module's name or glob; write them as in "
					 "app.db,json,lib*",
					 pattern);
		buf_printf(patterns, "%s,", pattern);
	}
	TRY(buf_check(patterns));
	return patterns->len > before ? NULL : error_new(ERR_USAGE, "name at least one module");
}

bool program_has_annotations(const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	auto_elf_file struct elf_file file = elf_file_open(fd, ELF_LARGEST_TABLE);

	return elf_file_needs(&file, LIBRARY_NAME) || elf_file_has_section(&file, ANNOTATE_SECTION);
}

static printf_like(2) struct error *set(struct annotation_config *config, const char *format, ...)
{
	char **last = array_push(&config->environment);
	va_list arguments;

	if (!last)
		return error_nomem();
	va_start(arguments, format);
	if (vasprintf(last, format, arguments) < 0)
		*last = NULL;
	va_end(arguments);
	return *last ? NULL : error_nomem();
}

/* To a list with colons between its items. */
static struct error *append(struct annotation_config *config, const char *name, const char *item,
			    const char *suffix)
{
	const char *others = getenv(name) ?: "";

	return set(config, "%s=%s%s%s%s", name, others, *others ? ":" : "", item, suffix);
}

/* For the interpreters that ignore PYTHONPATH. */
static struct error *preload(struct annotation_config *config, const char *directory)
{
	/* AddressSanitizer would refuse to start behind a preloaded library. */
	TRY(append(config, "ASAN_OPTIONS", "verify_asan_link_order=0", ""));
	if (!strchr(directory, ' '))
		return append(config, "LD_PRELOAD", directory, "/" PRELOAD_NAME);
	/* A space would end a path in LD_PRELOAD, but does not in the search path. */
	TRY(append(config, "LD_LIBRARY_PATH", directory, ""));
	return append(config, "LD_PRELOAD", PRELOAD_NAME, "");
}

/* Python runs the first sitecustomize on its path. */
static struct error *invite_python(struct annotation_config *config)
{
	struct python_config *python = &config->python;
	const char *path = getenv("PYTHONPATH"), *directory = python->directory;

	if (strchr(directory, ':'))
		return error_new(ERR_USAGE,
				 "--python: PYTHONPATH cannot name %s, since it has a colon; move "
				 "flyrec elsewhere",
				 directory);
	TRY(path && *path ? set(config, "PYTHONPATH=%s:%s", directory, path)
			  : set(config, "PYTHONPATH=%s", directory));
	TRY(preload(config, directory));
	if (asprintf(&python->settings, "trace=%d c_calls=%d depth=%u include=%s exclude=%s",
		     python->uses_trace_hook, python->has_c_calls, python->depth,
		     buf_string(&python->included), buf_string(&python->excluded)) < 0) {
		python->settings = NULL;
		return error_nomem();
	}
	return set(config, "FLYREC_PYTHON=%s", python->settings);
}

struct error *annotation_config_invite(struct annotation_config *config,
				       const struct shared_clock *clock)
{
	struct invitation *invitation = &config->invitation;

	do {
		if (getrandom(invitation, sizeof(*invitation), 0) != sizeof(*invitation))
			return error_os(errno, "getrandom");
	} while (!invitation->socket_id || !invitation->recording);
	invitation->clock = timebase_choose(clock->id);
	TRY(set(config, INVITATION_VARIABLE "=" INVITATION_FORMAT, invitation->socket_id,
		invitation->secret, invitation->recording, invitation->clock));
	if (config->python.is_wanted)
		TRY(invite_python(config));
	return array_push(&config->environment) ? NULL : error_nomem();
}

void annotation_config_release(struct annotation_config *config)
{
	array_for_each(setting, &config->environment)
		free(*setting);
	free((void *)config->environment.items);
	free(config->python.directory);
	free(config->python.settings);
	buf_release(&config->python.included);
	buf_release(&config->python.excluded);
}
