/* SPDX-License-Identifier: MIT */
#pragma once

#include "cli/cli.h"

extern const struct cli_command cmd_check_events;
extern const struct cli_command cmd_extract;
extern const struct cli_command cmd_record;
extern const struct cli_command cmd_report;
extern const struct cli_command cmd_session;
extern const struct cli_command cmd_explain;
extern const struct cli_command cmd_summary;
extern const struct cli_command cmd_hist;
extern const struct cli_command cmd_mem;
extern const struct cli_command cmd_diff;
extern const struct cli_command cmd_query;
extern const struct cli_command cmd_export;
extern const struct cli_command cmd_dump;
extern const struct cli_command cmd_attach;
extern const struct cli_command cmd_convert;
extern const struct cli_command cmd_split;
extern const struct cli_command cmd_restore;
extern const struct cli_command cmd_stream;
extern const struct cli_command cmd_profile;
extern const struct cli_command cmd_start;
extern const struct cli_command cmd_set;
extern const struct cli_command cmd_stop;
extern const struct cli_command cmd_restart;
extern const struct cli_command cmd_reset;
extern const struct cli_command cmd_clear;
extern const struct cli_command cmd_show;
extern const struct cli_command cmd_snapshot;
extern const struct cli_command cmd_stat;
extern const struct cli_command cmd_list;
extern const struct cli_command cmd_stack;
extern const struct cli_command cmd_sqlhist;
extern const struct cli_command cmd_options;
extern const struct cli_command cmd_listen;
extern const struct cli_command cmd_agent;
extern const struct cli_command cmd_keygen;

/* session.c: removes their sockets and, if there were any, undoes their changes to the kernel. */
void clean_up_killed_sessions(void);
