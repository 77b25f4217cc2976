#!/usr/bin/env bash
# Copies an unpacked bundle, and plants a crash, an exception and a hang in the copy. Each must cost one row of a rehearsal.
#
#   tools/bundle/tests/plant.sh target/gpu-bundle target/planted && target/planted/run.sh --rehearse
set -eu
mkdir "$2"
cp -R "$1"/. "$2"
cd "$2"

# Our timing of cuda-bf16/lsgan crashes.
mv bench bench.real
cat >bench <<'END'
#!/usr/bin/env bash
[[ $* == *bencher*cuda-bf16/lsgan* ]] && kill -SEGV $$
exec "$0.real" "$@"
END

# PyTorch raises in the eager timing of cuda/lsgan.
sed -i 's/^def lsgan(.*/&\n    if setup.mode == "eager" and not setup.bf16:\n        raise RuntimeError("planted")/' peers/torch_bench.py
grep -q planted peers/torch_bench.py

# With the pool on, the test of the fragments never gives its verdict.
mv tests tests.real
cat >tests <<'END'
#!/usr/bin/env bash
set -o pipefail
"$0.real" "$@" 2>&1 | while IFS= read -r line; do
    [[ ${OCULOGRAD_CUDA_POOL:-} == on && $line == "test precisions::fragments"* ]] && sleep 3600
    printf '%s\n' "$line"
done
END
chmod +x bench tests
