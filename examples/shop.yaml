# Two services in a namespace. The worker finds the queue by name.
namespace:
  name: shop
  description: Orders and their processing

services:
  - name: queue
    namespace: shop
    image: redis:7
    # It is never replaced until it is known to have stopped.
    atMostOne: true
    ports:
      - name: redis
        port: 6379

  - name: worker
    namespace: shop
    image: redis:7
    scale: 2
    command: sh
    args: ["-c", "while true; do redis-cli -h queue.shop.rune blpop orders 0 || sleep 1; done"]
