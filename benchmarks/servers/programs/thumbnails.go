// thumbnails WORKERS   /MS hands a job of MS milliseconds to a fixed number of goroutines, over a channel.
package main

import (
	"log"
	"net/http"
	"os"
	"strconv"
	"time"
)

type job struct {
	length time.Duration
	done   chan struct{}
}

func main() {
	workers, _ := strconv.Atoi(os.Args[1])
	jobs := make(chan job)
	for i := 0; i < workers; i++ {
		go func() {
			for next := range jobs {
				time.Sleep(next.length)
				close(next.done)
			}
		}()
	}
	log.Fatal(http.ListenAndServe("127.0.0.1:8090", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ms, _ := strconv.Atoi(r.URL.Path[1:])
		next := job{time.Duration(ms) * time.Millisecond, make(chan struct{})}
		jobs <- next
		<-next.done
		w.Write([]byte("ok\n"))
	})))
}
