# A shopping cart. Prices are in cents.

# total PRICE... prints the sum of the prices.
total() {
  sum=0
  for price in "$@"; do sum=$((sum + price)); done
  echo "$sum"
}

# discounted PRICE PERCENT prints the price with that share taken off.
discounted() {
  echo $(($1 * $2 / 100))
}
