#!/bin/sh
# The smallest agent, for count-words.yaml: the step is on standard input, and `clew` answers it.
set -eu

words=$(sed -n 's/^Text: //p' | wc -w)
clew run answer "{\"words\": $words}"
