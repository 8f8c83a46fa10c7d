#pragma once

#include "cli.h"
