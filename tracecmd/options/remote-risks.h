/* SPDX-License-Identifier: MIT */
/*
 * For the options that an agent takes from any client with some values, and with others only under
 * --allow-command. Each of these is a cli_option.remote_risk.
 */
#pragma once

const char *risk_of_event(const char *text);
const char *risk_of_presets(const char *text);
/* Also for a condition, which ends in a filter. */
const char *risk_of_filter(const char *text);
const char *risk_of_trigger(const char *text);
const char *risk_of_tracer(const char *text);
/* Also for a module, whose name is written to the same files. */
const char *risk_of_function(const char *text);
const char *risk_of_trace_option(const char *text);
