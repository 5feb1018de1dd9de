#!/bin/sh
# The library and the command work outside the checkout, from a wheel and from a git URL.
set -eu
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
printf 'body\ncat dog pet\ndog pet fur\npet cat fur\nbank loan tax\nloan rate tax\ntax bank rate\n' >posts.csv

use() {
  venv/bin/latent-tensor topics posts.csv -k 2 --out out
  venv/bin/latent-tensor apply out posts.csv --out scores.csv
  venv/bin/python -c "
import latent_tensor as lt
assert 'site-packages' in lt.__file__
pets, money = lt.load('out/model.lt').transform(['cat fur', 'bank rate']).argmax(axis=1)
assert pets != money
lt.load('out/model.lt').report('report.html')
assert 'startShell' in open('report.html', encoding='utf-8').read()"
}

"${PYTHON:-python3}" -m venv venv
git clone --quiet "$checkout" source
venv/bin/pip wheel --quiet --no-deps --wheel-dir wheels ./source
venv/bin/pip install --quiet --no-compile wheels/*.whl
use
venv/bin/pip uninstall --quiet --yes latent-tensor
venv/bin/pip install --quiet "git+file://$checkout"
use
echo "The wheel and the git URL both install and work."
