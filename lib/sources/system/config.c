// SPDX-License-Identifier: MIT
/* What can be asked of the system counters, and what this machine has. */
#include "base/words.h"
#include "sources/system.h"
#include "sources/system/groups.h"

#define SPACES " \t\r\n"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define LONGEST_NAME 64

static struct error *add_group(struct system_config *config, const char *name)
{
	auto_buf struct buf names = { 0 };

	if (!strcasecmp(name, "all")) {
		config->groups |= (1U << COUNTER_GROUP_COUNT) - 1;
		return NULL;
	}
	for (size_t i = 0; i < COUNTER_GROUP_COUNT; i++) {
		if (!strcasecmp(name, counter_groups[i].name)) {
			config->groups |= 1U << i;
			return NULL;
		}
		buf_printf(&names, "%s, ", counter_groups[i].name);
	}
	return error_new(ERR_USAGE, "'%s' is no group of counters; choose from %sand all", name,
			 buf_string(&names));
}

struct error *system_config_add_groups(struct system_config *config, const char *list)
{
	auto_free char *copy = strdup(list);
	char *rest = copy;

	if (!copy)
		return error_nomem();
	if (!list[strspn(list, SPACES ",")])
		return error_new(ERR_USAGE, "the list is empty; write one like mem,cpu");
	for (const char *name; (name = strtok_r(NULL, SPACES ",", &rest));)
		TRY(add_group(config, name));
	return NULL;
}

struct error *system_config_add_file(struct system_config *config, const char *text)
{
	size_t len = strspn(text, NAME_CHARACTERS);

	if (!len || len > LONGEST_NAME || text[len] != '=' || !text[len + 1])
		return error_new(
			ERR_USAGE,
			"'%s' is not NAME=PATH, with a name of up to %d letters, digits, '_', "
			"'.' and '-'",
			text, LONGEST_NAME);

	for (size_t i = 0; i < COUNTER_GROUP_COUNT; i++) {
		const char *group = counter_groups[i].name;

		if (has_prefix(text, group) && text[strlen(group)] == '.')
			return error_new(
				ERR_USAGE,
				"names that start with '%s.' are those of --sys %s; choose another",
				group, group);
	}

	auto_free char *name = strndup(text, len);

	array_for_each(other, &config->files)
		if (name && !strcmp(other->name, name))
			return error_new(ERR_USAGE, "two files are named %s", name);

	struct system_file *file = name ? array_push(&config->files) : NULL;

	if (!file)
		return error_nomem();
	*file = (struct system_file){ take_ptr(&name), text + len + 1 };
	return NULL;
}

void system_config_release(struct system_config *config)
{
	array_for_each(file, &config->files)
		free(file->name);
	free(config->files.items);
}

struct counter_listing {
	struct readings readings;
	struct buf *out;
};

static struct error *list_one(struct readings *readings, const char *group, const char *middle,
			      const char *last, int64_t value, const char *unit)
{
	struct buf *out = container_of(readings, struct counter_listing, readings)->out;

	(void)value;
	buf_printf(out, "%s.%s%s%s %s\n", group, middle ? middle : "", middle ? "." : "", last,
		   unit);
	return buf_check(out);
}

static struct error *ignore_process(struct readings *readings, pid_t pid, const char *name)
{
	(void)readings;
	(void)pid;
	(void)name;
	return NULL;
}

struct error *system_list_counters(struct buf *out)
{
	struct counter_listing listing = { { list_one, ignore_process }, out };

	for (size_t i = 0; i < COUNTER_GROUP_COUNT; i++) {
		__attribute__((cleanup(proc_files_close))) struct proc_files proc_files = { 0 };

		TRY(i == GROUP_OF_PROCESSES ? pid_list_add(&proc_files.processes, getpid())
					    : proc_files_open(&proc_files, &counter_groups[i]));
		TRY(proc_files_take(&proc_files, &counter_groups[i], &listing.readings));
	}
	return NULL;
}
