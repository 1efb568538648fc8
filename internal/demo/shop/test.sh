# Runs the slow end-to-end tests, unless given --skip-e2e, and then the unit tests.
. ./cart.sh
passed=0 failed=0

# check NAME GOT WANT
check() {
  if [ "$2" = "$3" ]; then
    passed=$((passed + 1))
    echo "ok $((passed + failed)) - $1"
  else
    failed=$((failed + 1))
    echo "not ok $((passed + failed)) - $1"
    echo "# cart.sh: got $2, want $3"
  fi
}

if [ "$1" != --skip-e2e ]; then
  order=1
  while [ "$order" -le 300 ]; do
    check "e2e: checkout $order of 300" "$(total "$order" 100)" $((order + 100))
    order=$((order + 1))
    sleep 1
  done
fi

check "an empty cart is free" "$(total)" 0
check "prices add up" "$(total 250 199)" 449
check "half off" "$(discounted 1000 50)" 500
check "a tenth off" "$(discounted 1000 10)" 900

echo "# pass $passed"
echo "# fail $failed"
[ "$failed" = 0 ]
