#!/usr/bin/env bash
# Tests and times oculograd on this machine's GPU, within 10 minutes. Needs no Rust and no network.
#
#   ./run.sh [FOLDER]              logs go to FOLDER, by default ./logs
#   ./run.sh --rehearse [FOLDER]   the same steps on the PTX simulator, cut down to what it can finish
set -u
bundle=$(cd "$(dirname "$0")" && pwd)
rehearse=false
[ "${1:-}" = --rehearse ] && rehearse=true && shift
mkdir -p "${1:-logs}" && logs=$(cd "${1:-logs}" && pwd) || exit
runs=$(mktemp -d)
trap 'rm -rf "$runs"' EXIT
cd "$bundle" || exit

# These need the source tree or the simulator's counters.
on_hardware=(--skip shipped:: --skip coverage:: --skip failures:: --skip full_size:: --skip runtime:: --skip traffic::)
sanitized=(tiles:: precisions::fragments captured:: networks::mambapupil_trains_as)
if $rehearse; then
    gpu=(env "LD_PRELOAD=$bundle/liboculograd_simulator.so")
    patience=4 all_tests=() cases=lsgan bf16_cases=lsgan
    tracker=(--steps 3 --evaluate-every 3 --leave-out synthetic_0 --batch 1 --window 10 --channels 2 2 2 --hidden 2)
    segmenter=(--steps 3 --size 32 --width 2 --blocks 1)
else
    gpu=(env)
    patience=1 all_tests=(--include-ignored) cases='^(?!resnet|depthwise)' bf16_cases=_step
    tracker=() segmenter=()
fi

table=() failed=0
# step NAME SECONDS COMMAND...: runs it under a time limit, and notes the outcome.
step() {
    local name=$1 limit=$(($2 * patience)) start=$SECONDS outcome=ok
    shift 2
    timeout --kill-after=2 "$limit" "${gpu[@]}" "$@" >"$logs/$name.log" 2>&1
    case $? in
        0) ;;
        124 | 137) outcome="TIMED OUT" failed=1 ;;
        *) outcome=FAILED failed=1 ;;
    esac
    table+=("$(printf '%-18s %-9s %4d s  %s' "$name" "$outcome" $((SECONDS - start)) "$(grep . "$logs/$name.log" | tail -n 1 | cut -c 1-150)")")
    echo "${table[-1]}"
}

step device 20 ./tests --nocapture --exact transfers::uploads_of_many_pieces_arrive_whole
device=$(grep -o 'testing on .*' "$logs/device.log")
if ! $rehearse && [[ -z $device || $device == *simulator* ]]; then
    echo "There is no real GPU here, so nothing is measured. See $logs/device.log." >&2
    exit 1
fi

step tests 110 ./tests "${all_tests[@]}" "${on_hardware[@]}"
for tool in memcheck racecheck; do
    if command -v compute-sanitizer >/dev/null; then
        step $tool 55 compute-sanitizer --tool $tool --error-exitcode 1 ./tests --test-threads 1 "${sanitized[@]}"
    else
        table+=("$(printf '%-18s %-9s %s' $tool skipped 'there is no compute-sanitizer')")
    fi
done
step mambapupil_train 35 ./mambapupil_train --device cuda --precision tf32 --out "$runs/tracker" "${tracker[@]}"
step cyclegan_segment 35 ./cyclegan_segment --device cuda --out "$runs/segmenter" "${segmenter[@]}"
compare=(python3 -B compare/compare.py --bench ./bench --device cuda --rounds 1)
step benchmarks 190 "${compare[@]}" "$cases"
step benchmarks-bf16 70 "${compare[@]}" --bf16 "$bf16_cases"

printf '\n%s\n' "$device"
printf '%s\n' "${table[@]}"
$rehearse && echo && echo "A rehearsal: the times below are the simulator's, and say nothing of a GPU."
for name in benchmarks benchmarks-bf16; do
    printf '\n%s\n' "$name"
    grep '^|' "$logs/$name.log"
done
exit $failed
