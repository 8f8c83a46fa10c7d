// SPDX-License-Identifier: MIT
#include "base/option.h"

#include <strings.h>

#include "base/clock.h"
#include "base/cpu-set.h"
#include "base/quantity.h"
#include "base/word-list.h"

#define LONGEST_DURATION (NSEC_PER_SEC * 3600 * 24 * 3653)

static struct error *parse_flag(const char *text, void *field)
{
	(void)text;
	*(bool *)field = true;
	return NULL;
}

static struct error *parse_string(const char *text, void *field)
{
	if (!*text)
		return error_new(ERR_USAGE, "the value is empty");
	*(const char **)field = text;
	return NULL;
}

static struct error *parse_sole_input(const char *text, void *field)
{
	const char *earlier = *(const char **)field;

	if (earlier)
		return error_new(ERR_USAGE, "this command reads one file, not both %s and %s",
				 earlier, text);
	return parse_string(text, field);
}

static struct error *parse_strings(const char *text, void *field)
{
	struct cli_strings *strings = field;
	const char **last = array_push(&strings->list);

	return last ? parse_string(text, (void *)last) : error_nomem();
}

static struct error *parse_words(const char *text, void *field)
{
	return word_list_split(field, text);
}

static struct error *parse_count(const char *text, void *field)
{
	int64_t count;

	TRY(parse_integer(text, 0, INT32_MAX, &count));
	*(uint32_t *)field = count;
	return NULL;
}

static struct error *parse_positive(const char *text, void *field)
{
	int64_t count;

	TRY(parse_integer(text, 1, INT32_MAX, &count));
	*(uint32_t *)field = count;
	return NULL;
}

static struct error *parse_kibibytes(const char *text, void *field)
{
	return parse_size(text, KiB, field);
}

static struct error *parse_microseconds(const char *text, void *field)
{
	return parse_time(text, NSEC_PER_USEC, field);
}

static struct error *parse_offset(const char *text, void *field)
{
	return parse_time_offset(text, 1, field);
}

static struct error *parse_duration(const char *text, void *field)
{
	uint64_t *ns = field;

	TRY(parse_time(text, NSEC_PER_SEC, ns));
	if (!*ns || *ns > LONGEST_DURATION)
		return error_new(ERR_USAGE, "%s is not between 1ns and ten years", text);
	return NULL;
}

static struct error *parse_interval(const char *text, void *field)
{
	uint64_t *ns = field;

	TRY(parse_time(text, NSEC_PER_MSEC, ns));
	if (*ns < NSEC_PER_MSEC || *ns > 3600 * NSEC_PER_SEC)
		return error_new(ERR_USAGE, "%s is not between 1ms and 1h", text);
	return NULL;
}

static struct error *parse_cpus(const char *text, void *field)
{
	TRY(cpu_set_parse(field, text));
	if (!cpu_set_count(field))
		return error_new(ERR_USAGE, "the list is empty; write one like 0,2-4");
	return NULL;
}

static struct error *ignore(const char *text, void *field)
{
	(void)text;
	(void)field;
	return NULL;
}

static struct error *parse_rows(const char *text, void *field)
{
	int64_t rows = INT32_MAX;

	if (strcasecmp(text, "all"))
		TRY(error_advise(parse_integer(text, 1, INT32_MAX, &rows), "or say 'all'"));
	*(size_t *)field = rows;
	return NULL;
}

const struct cli_type cli_ignored_flag = { CLI_NO_VALUE, ignore };
const struct cli_type cli_ignored_value = { CLI_VALUE, ignore };
const struct cli_type cli_flag = { CLI_NO_VALUE, parse_flag };
const struct cli_type cli_string = { CLI_VALUE, parse_string };
const struct cli_type cli_sole_input = { CLI_VALUE, parse_sole_input };
const struct cli_type cli_strings = { CLI_VALUE, parse_strings };
const struct cli_type cli_words = { CLI_VALUE, parse_words };
const struct cli_type cli_count = { CLI_VALUE, parse_count };
const struct cli_type cli_positive = { CLI_VALUE, parse_positive };
const struct cli_type cli_kibibytes = { CLI_VALUE, parse_kibibytes };
const struct cli_type cli_microseconds = { CLI_VALUE, parse_microseconds };
const struct cli_type cli_offset = { CLI_VALUE, parse_offset };
const struct cli_type cli_duration = { CLI_VALUE, parse_duration };
const struct cli_type cli_interval = { CLI_VALUE, parse_interval };
const struct cli_type cli_cpus = { CLI_VALUE, parse_cpus };
const struct cli_type cli_refused = { CLI_OPTIONAL_VALUE, NULL };
const struct cli_type cli_rows = { CLI_VALUE, parse_rows };
