/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/error.h"

/* Gives the file @to the owner, the mode and the extended attributes of @from, ACL included. */
must_check struct error *copy_attributes(int from, int to);
