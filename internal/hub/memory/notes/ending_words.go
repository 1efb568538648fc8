package notes

// How people ask for a Note to end. Each list has English, Portuguese, Spanish, French, German, Italian, Dutch,
// Russian, Japanese and Chinese, in that order. A wording that they lack makes a request wait for the owner.
const (
	// dropping asks for it only beside a word of aNote, as "drop the Friday deploy" is about something else.
	dropping vocabulary = "forget,drop,remove,delete,cancel,scrap,scratch,end,retire,lift,revoke,withdraw,ditch,discard,get rid of," +
		"erase,clear,unremember,take back,stop following,stop applying,stop remembering," +
		"esqueça,esqueca,esquece,esquecer,remova,remover,apague,apaga,apagar,cancele,cancela,cancelar," +
		"olvida,olvide,olvidar,olvídate,olvidate,elimina,elimine,eliminar,borra,borrar,quita,quitar," +
		"oublie,oubliez,oublier,supprime,supprimez,supprimer,annule,annulez," +
		"vergiss,vergesst,vergessen sie,lösche,lösch,löschen,streiche,streich,entferne," +
		"dimentica,dimenticare,cancella,rimuovi,vergeet,verwijder,schrap," +
		"забудь,забудьте,удали,удалите,отмени,отмените,忘れてください,削除してください,取り消してください,忘记,忘掉,删除,取消"
	// lapsed needs no such word.
	lapsed vocabulary = "no longer applies,no longer apply,no longer holds,no longer stands,no longer valid,no longer true," +
		"no longer in force,doesn't apply anymore,doesn't apply any more,does not apply anymore," +
		"does not apply any more,isn't true anymore,not true anymore," +
		"i take back what i said,ignore what i said,disregard what i said,never mind what i said," +
		"não vale mais,nao vale mais,já não vale,não se aplica mais,nao se aplica mais,já não se aplica," +
		"ya no aplica,ya no se aplica,ya no vale,ya no es válida,ya no es válido," +
		"ne s'applique plus,n'est plus valable,n'est plus d'actualité,gilt nicht mehr,non vale più,non si applica più," +
		"geldt niet meer,больше не действует,больше не актуально,もう適用されません,もう不要です,不再适用"
	// over is said of many things, so it counts only if all else in its clause is of the Note.
	over vocabulary = "is over,is gone,is cancelled,is canceled,is lifted,has been lifted,has been cancelled,has been dropped," +
		"is obsolete,is outdated,is out of date,no longer needed,no longer relevant,we no longer need,we don't need,we do not need"
	aNote vocabulary = "rule that says,note that says,rule saying,note saying,rule i gave you," +
		"rule,rules,note,notes,policy,instruction,convention,restriction,ban,freeze,preference,reminder,what i said,what i told you," +
		"regra,nota,política,regla,norma,règle,consigne,regel,notiz,regola,notitie,правило,заметку,ルール,規則,メモ,规则,规定"
	polite vocabulary = "can you,could you,would you,will you,you can,we can,i want you to,i'd like you to,go ahead,from now on,for good," +
		"as of today,as of now,i changed my mind,we changed our mind," +
		"por favor,pode,podes,poderia,puedes,podrías,s'il te plaît,s'il vous plaît,peux tu,pouvez vous,bitte,kannst du,per favore,puoi,alsjeblieft," +
		"пожалуйста,请"
	// small are the words that say nothing of which Note is meant.
	small vocabulary = "thing,stuff," +
		"about,regarding,re,old,earlier,last,previous,one,just,now,also,actually,hey,hi,earshot,btw,let's,lets,that's,then," +
		"against,entirely,completely,memory,anymore,any,more," +
		"o,os,da,das,do,dos,de,às,à,na,nas,em,sobre,essa,esta,aquela,isso,isto,que,já,você,feira,feiras," +
		"el,la,los,las,del,en,esa,eso,esto,le,les,du,des,sur,cette,ça,cela,die,der,den,dem,zu,zum,zur,über,am,mit,diese," +
		"il,lo,di,sul,sulla,sui,quella,questa,questo,het,over,van,op,dat,deze,про,о,об,это,の,は,を,そ,こ,的,这,那,条,个,关,于"
	// denying adds to negation.
	denying vocabulary = "não,nao,nunca,jamais,jamás,ne,pas,nicht,nie,niemals,non,mai,niet,nooit,не,никогда,不,别,勿"
	// hedging makes a request less than one: a condition, an exception, a doubt, a later or a passing time, or a report.
	hedging vocabulary = "if,unless,until,when,once,after,except,maybe,perhaps,might,should,would,whether,why,think,today,tomorrow," +
		"temporarily,this week,next week,only,se,caso,quando,até,talvez,hoje,amanhã,exceto,disse,diz," +
		"si,cuando,hasta,quizás,hoy,mañana,excepto,dijo,dice,quand,sauf,aujourd'hui,demain,dit,wenn,falls,bis,vielleicht,heute,morgen," +
		"außer,sagt,forse,oggi,domani,tranne,als,misschien,vandaag,behalve,zegt,если,когда,сегодня,завтра,кроме,今日,もし,如果,今天,说"
)
