# SPDX-License-Identifier: MIT
"""What the bash completion offers."""
import shlex

from harness.programs import ROOT

PRINT_OFFERS = "printf '%s\\n' \"${COMPREPLY[@]}\" | LC_ALL=C sort -u | paste -sd' '\n"


def trace_cmd_completion_script(*lines):
    """The same for the completion of trace-cmd 3.4, which the fixture newest_stock unpacks."""
    script = next((ROOT / "build/trace-cmd-sid").glob("usr/share/**/trace-cmd.bash"))
    # That function is bash-completion's, which need not be installed.
    return f"""source {shlex.quote(str(script))}
        _get_comp_words_by_ref() {{
            words=("${{typed[@]}}") cur=${{typed[-1]}} prev=${{typed[-2]}}
        }}
        """ + "".join(f"typed=({shlex.join(line.split(' '))}) COMPREPLY=()\n"
                      "_trace_cmd_complete || true\n" + PRINT_OFFERS for line in lines)


def completion_script(*lines):
    """Prints one line for each of `lines`: the words offered at its end, sorted."""
    return f"source {shlex.quote(str(ROOT / 'tracecmd/completions/flyrec'))}\n" + "".join(
        f"COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)} _flyrec || true\n"
        + PRINT_OFFERS for line in lines)
