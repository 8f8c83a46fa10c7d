#pragma once

#include "cli.h"

extern const struct cli_command cmd_record;
extern const struct cli_command cmd_report;
extern const struct cli_command cmd_stream;
extern const struct cli_command cmd_start;
extern const struct cli_command cmd_set;
