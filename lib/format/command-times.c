// SPDX-License-Identifier: MIT
#include "format/command-times.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/quantity.h"
#include "base/words.h"
#include "format/file.h"

static const char *const keys[COMMAND_TIME_COUNT] = {
	[COMMAND_STARTED] = "command-start ",
	[COMMAND_ENDED] = "command-end ",
	[COMMAND_INTERRUPTED] = "command-interrupted ",
};

struct error *command_time_store(struct metadata *metadata, enum command_time which, uint64_t ts)
{
	char line[48];

	snprintf(line, sizeof(line), "%s%" PRIu64 "\n", keys[which], ts);
	return ts ? metadata_add_text_option(metadata, ID_RECORDING, line) : NULL;
}

uint64_t command_time_read(const struct trace_file *file, enum command_time which)
{
	array_for_each(option, &file->options) {
		if (option->id != ID_RECORDING || !has_prefix(option->data, keys[which]))
			continue;

		const char *value = option->data + strlen(keys[which]);
		char digits[24];
		int64_t ts;

		snprintf(digits, sizeof(digits), "%.*s", (int)strcspn(value, "\n"), value);

		auto_error struct error *err = parse_integer(digits, 1, INT64_MAX, &ts);

		return err ? 0 : ts;
	}
	return 0;
}
