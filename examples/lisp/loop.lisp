; Each turn makes two cycles that counting references would leak: a ring of
; pairs, and a closure that is stored in the environment that it captures.

(define (ring n)
  (define last (cons n '()))
  (define first (cons 0 last))
  (set-cdr! last first)
  first)

(define (walker pair)
  (define (next) (set! pair (cdr pair)) (car pair))
  next)

(define (loop n sum)
  (if (= n 0)
      sum
      (loop (- n 1) (+ sum ((walker (ring n)))))))

(loop 1000000 0)
