package runner

var ServerCommand = (*Runner).serverCommand

var WorkerPorts, DialWorker = (*Runner).workerPorts, (*Runner).dialWorker

func EndMachine(r *Runner, worker string) error {
	defer r.jobs.AwaitEnding(worker)
	return r.jobs.EndMachines(worker)
}
