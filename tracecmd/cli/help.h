/* SPDX-License-Identifier: MIT */
/* A command's --help, from its tables of options. */
#pragma once

#include "cli/cli.h"

/* The row that every command has. */
extern const struct cli_option help_option;

/* False for a row that is refused, and for one with no help, which is only for trace-cmd's scripts.
 */
bool help_lists(const struct cli_option *option);
void help_print(const struct cli_command *command);
